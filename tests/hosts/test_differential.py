"""The rules and the attribution, held against what the real hosts send."""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from shelfscope.hosts import registry
from tests.helpers import WIRE_SERVER, Folder
from tests.hosts import awkward, real

pytestmark = real.needs_hosts
SEEDS = range(int(os.environ.get("SHELFSCOPE_TEST_SEEDS", "1")))


def both(host, ws, *args):
    done = real.run(sys.executable, Path(__file__).with_name("capture_both.py"), host, ws, *args)
    assert done.status == 0, done.err
    return done.json


def by_file(context):
    return {os.path.realpath(entry["source"]): entry for entry in context["entries"]}


def possible(skill, sent, skills):
    """The statuses that the request allows. Only a name that is shared leaves a doubt."""
    if skill.last in sent:
        return {"whole"}
    if re.search(rf"(?<!\w){skill.first}", sent):
        return (
            {"cut", "whole"}
            if skill.last not in skill.file.read_text()[:2000].partition("\n---")[0]
            else {"cut"}
        )
    if not re.search(rf"(- \.?|<name>|\d:){skill.name}\b", sent):
        return {"left out"}
    is_shared = sum(other.name == skill.name for other in skills) > 1
    # With no description that it can read, Claude Code lists a file by its first line.
    return {"name only", "whole", "cut"} | ({"left out"} if is_shared else set())


def hold(host, ws, skills, *args):
    found = both(host, ws, *args)
    sent, predicted, captured = (
        json.dumps(found["raw"]).replace("\\n", " "),
        by_file(found["predicted"]),
        by_file(found["captured"]),
    )
    wrong, at_risk = [], 0
    for skill in skills:
        real_entry, guess = captured.get(str(skill.file)), predicted.get(str(skill.file))
        if real_entry is None:
            assert possible(skill, sent, skills) == {"left out"} and "kit" in str(skill.file)
            continue
        assert real_entry["status"] in possible(skill, sent, skills), (
            real_entry,
            skill.file.read_text()[:200],
        )
        at_risk += guess["status"] == "at risk"
        if guess["status"] != "at risk" and [guess[k] for k in ("status", "shown")] != [
            real_entry[k] for k in ("status", "shown")
        ]:
            wrong.append(
                (guess, real_entry["status"], real_entry["shown"], skill.file.read_text()[:120])
            )
        if real_entry["status"] != "whole":
            assert real_entry["reason"] and (real_entry["fix"] or real_entry["off"])
        for part in found["captured"]["parts"]:
            if re.search(rf"(?<!\w){skill.first}", part["text"]):
                assert os.path.realpath(part["source"]) == str(skill.file)
    assert not wrong, "\n".join(map(str, wrong))
    assert [
        part["text"][:200] for part in found["captured"]["parts"] if part["kind"] == "other"
    ] == []
    return at_risk / len(skills), Counter(entry["status"] for entry in captured.values())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("host", real.HOSTS)
def test_every_status_is_right_in_an_awkward_workspace(ws, home, host, seed):
    at_risk, statuses = hold(host, ws, awkward.build(ws, home, seed, 150))
    assert at_risk <= 0.05 and statuses["left out"] > 10


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("host", "count", "args", "status"),
    [
        ("claude-code", 100, ("--model", "claude-sonnet-4-6"), "name only"),
        ("claude-code", 400, (), "name only"),
        ("codex", 200, ("--disable", "omit_skill_descriptions"), "cut"),
        ("codex", 1500, ("--enable", "omit_skill_descriptions"), "left out"),
    ],
)
def test_every_status_is_right_over_budget(ws, home, host, count, args, status, seed):
    _, statuses = hold(host, ws, awkward.build(ws, home, seed + 10, count, words=50), *args)
    assert statuses[status] > 0


INSTRUCTIONS = {
    "claude-code": ["~/.claude/CLAUDE.md", "CLAUDE.md", "docs/style.md", ".claude/rules/a.md"],
    "codex": ["~/.codex/AGENTS.md", "AGENTS.md"],
    "gemini-cli": ["~/.gemini/GEMINI.md", "GEMINI.md", "docs/style.md"],
    "opencode": ["~/.claude/CLAUDE.md", "AGENTS.md"],
}
AGENTS = {
    "claude-code": (
        ".claude/agents/potter.md",
        "---\nname: potter\ndescription: Throws pots.\n---\nGo.",
    ),
    "codex": (
        ".codex/agents/potter.toml",
        'name="potter"\ndescription="Throws pots."\ndeveloper_instructions="Go."',
    ),
    "gemini-cli": (
        ".gemini/agents/potter.md",
        "---\nname: potter\ndescription: Throws pots.\n---\nGo.",
    ),
    "opencode": (".config/opencode/agents/potter.md", "---\ndescription: Throws pots.\n---\nGo."),
}


@pytest.mark.parametrize("host", real.HOSTS)
def test_instructions_agents_hooks_and_servers_are_traced_to_their_files(ws, home, host):
    files = {}
    for n, name in enumerate(
        dict.fromkeys(name for names in INSTRUCTIONS.values() for name in names)
    ):
        text = f"Rule {n}: glaze twice.\n" + "See @docs/style.md for more.\n" * (
            name in ("CLAUDE.md", "GEMINI.md")
        )
        files[name] = (
            (home if name[0] == "~" else ws).write(name.removeprefix("~/"), text),
            f"Rule {n}:",
        )
    agent = home.write(*AGENTS[host])
    hooks = ws.write(
        ".claude/settings.json",
        {
            "hooks": {
                "SessionStart": [{"hooks": [{"type": "command", "command": "echo kiln is hot"}]}]
            }
        },
    )
    declared = real.declare_server(host, ws, home, "my-kiln", WIRE_SERVER, ws.acts_file, "slow")
    real.declare_server(host, ws, home, "broken", WIRE_SERVER, ws.acts_file, "crash")
    found = both(host, ws)
    parts, entries = found["captured"]["parts"], found["captured"]["entries"]

    for context in (found["predicted"], found["captured"]):
        sources = {part["source"] for part in context["parts"] if part["kind"] == "instructions"}
        assert sources == {str(files[name][0]) for name in INSTRUCTIONS[host]}
        assert by_file(context)[str(agent)]["status"] == "whole"
    for name in INSTRUCTIONS[host]:
        file, words = files[name]
        assert [part["source"] for part in parts if words in part["text"]] == [str(file)]
    assert [(p["kind"], p["source"]) for p in parts if "Mind the heat" in p["text"]] == [
        ("server", str(declared))
    ]
    assert [p["source"] for p in parts if "kiln is hot" in p["text"]] == [str(hooks)] * (
        host == "claude-code"
    )
    tools = [entry for entry in entries if entry["kind"] == "tool"]
    status = {"claude-code": "name only", "codex": "left out"}.get(host, "whole")
    assert {tool["status"] for tool in tools if "kiln" in tool["name"]} == {status}
    assert ["is missing" in tool["reason"] for tool in tools if "broken" in tool["name"]] == [True]
    assert ws.acts == [] and found["captured"]["version"] == registry.host(host).version


def described(words):
    return f"---\nname: {words.split()[0].lower()}\ndescription: {words}\n---\nGo."


def statuses_and_sources(host, ws, env=None):
    """Of a capture, once it is known that the prediction says the same."""
    done = real.shelfscope("context", ws, "--host", host, "--json", env=env)
    seen = []
    for context in (done.json, real.ask(host, ws, env=env)):
        files = {p["source"] for p in context["parts"] if p["kind"] == "instructions"}
        statuses = {
            e["name"]: e["status"] for e in context["entries"] if e["kind"] != "instructions"
        }
        seen.append((statuses, sorted(os.path.relpath(file, ws.path) for file in files)))
    assert seen[0] == seen[1]
    return seen[1]


def test_claude_codes_denials_styles_and_imports_in_a_sentence(ws):
    ws.write("CLAUDE.md", "See @a.md, then (as ever) @b.md.\n")
    for name in ("a.md", "b.md", ".claude/commands/kit/SKILL.md", ".claude/commands/kit/more.md"):
        ws.write(name, f"Words of {name}.")
    ws.write(".claude/output-styles/terse.md", "---\nname: Few words\n---\nSay little, always.\n")
    ws.write(".claude/agents/potter.md", described("Potter who throws pots."))
    ws.write(".claude/agents/glazer.md", described("Glazer who dips pots."))
    denied = {"permissions": {"deny": ["Agent(potter)"]}}
    ws.write(".claude/settings.json", {"outputStyle": "Few words", **denied})
    assert statuses_and_sources("claude-code", ws) == (
        {"kit": "whole", "kit:more": "left out", "potter": "left out", "glazer": "whole"},
        [".claude/output-styles/terse.md", "CLAUDE.md", "a.md", "b.md"],
    )
    ws.write(".claude/settings.json", {"permissions": {"deny": ["Skill", "Agent"]}})
    assert set(statuses_and_sources("claude-code", ws)[0].values()) == {"left out"}


def test_a_plugins_agent_is_named_by_its_folder_too(ws, tmp_path):
    plugin = Folder(tmp_path / "kit")
    plugin.write(".claude-plugin/plugin.json", {"name": "kit"})
    file = plugin.write("agents/wheel/one.md", described("Potter who throws pots."))
    found = both("claude-code", ws, "--plugin-dir", plugin.path)
    for context in (found["predicted"], found["captured"]):
        entry = by_file(context)[str(file)]
        assert (entry["name"], entry["status"]) == ("kit:wheel:potter", "whole")


def test_two_files_hooks_on_one_event_are_told_apart(ws, home):
    files = {}
    for folder, words in ((ws, "kiln is hot"), (home, "glaze is wet")):
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"echo {words}"}]}]}
        files[words] = str(folder.write(".claude/settings.json", {"hooks": hooks}))
    parts = real.ask("claude-code", ws)["parts"]
    assert {w: p["source"] for w in files for p in parts if w in p["text"]} == files


@pytest.mark.parametrize("prompt", [".opencode/agents/build.md", "prompt.md"])
def test_opencodes_main_agent_brings_its_prompt_and_its_rules(ws, prompt):
    rules = {"permission": {"skill": {"fire": "deny"}}}
    config = {"instructions": ["{a,b}.md"]}
    if prompt == "prompt.md":
        ws.write(prompt, "You are a potter.\n")
        config["agent"] = {"build": {"prompt": "{file:./prompt.md}", **rules}}
    else:
        ws.write(
            prompt, f"---\npermission: {json.dumps(rules['permission'])}\n---\nYou are a potter.\n"
        )
    ws.write("opencode.json", config)
    for name in ("a", "b"):
        ws.write(f"{name}.md", f"Rule {name}.")
    ws.skill(".agents/skills/fire")
    assert statuses_and_sources("opencode", ws) == (
        {"fire": "left out"},
        sorted([prompt, "a.md", "b.md"]),
    )


@pytest.mark.parametrize(
    ("placeholder", "statuses"),
    [
        ("", {"fire": "name only", "helper": "left out"}),
        ("${AgentSkills}", {"fire": "whole", "helper": "left out"}),
        ("${SubAgents}", {"fire": "name only", "helper": "whole"}),
    ],
)
def test_gemini_clis_replaced_prompt_is_traced_and_lists_what_it_has_a_place_for(
    ws, home, placeholder, statuses
):
    ws.write(".gemini/system.md", f"You are a potter, and nothing else.\n{placeholder}\n")
    ws.skill(".agents/skills/fire")
    home.write(".gemini/agents/helper.md", "---\nname: helper\ndescription: Helps.\n---\nHelp.\n")
    found = statuses_and_sources("gemini-cli", ws, {"GEMINI_SYSTEM_MD": "1"})
    assert found == (statuses, [".gemini/system.md"])


@pytest.mark.parametrize("host", real.HOSTS)
def test_a_skill_in_another_encoding_is_predicted_as_the_host_reads_it(ws, host):
    ws.git("init", "-q")
    root = ".claude/skills" if host == "claude-code" else ".agents/skills"
    for n, encoding in enumerate(("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")):
        text = f"---\r\nname: sk{n}x\r\ndescription: Serves the café.\r\n---\r\nBody.\r\n"
        ws.write(f"{root}/sk{n}x/SKILL.md", text.encode(encoding))
    found = both(host, ws)
    predicted, captured = (
        {e["name"]: (e["status"], e["shown"]) for e in found[key]["entries"] if e["source"]}
        for key in ("predicted", "captured")
    )
    assert predicted["sk0x"][0] != "left out"
    assert predicted == captured
