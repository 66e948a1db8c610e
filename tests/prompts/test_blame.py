import os
import re

import pytest

from shelfscope.prompts.blame import candidates
from shelfscope.prompts.blame.framing import blame
from shelfscope.prompts.wire import parse_request
from tests.helpers import SAMPLE

RULE = "Answer in two lines, and never guess."


def traced(ws, system, tools=()):
    """Each part as `file:line text`."""
    definitions = [{"name": n, "description": d, "input_schema": {}} for n, d in tools]
    body = {"model": "m", "system": system, "tools": definitions, "messages": []}
    candidates.forget_searches()
    parts, _ = blame(parse_request(body, "/v1/messages"), str(ws))
    assert "".join(part.text for part in parts[len(tools) :]) == system
    return [
        f"{os.path.relpath(p.source, ws) if p.source else None}:{p.line} "
        + (p.name if p.is_definition else p.text.strip())
        for p in parts
    ]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.md", f"# Tone\r\n\r\n{RULE}\r\n", 3),
        ("a.txt", f"\ufeff{RULE}", 1),
        ("a.j2", f"{{% if brief %}}\n  {RULE}{{% endif %}}", 2),
        ("a.py", f"# it's here\nP = dedent('''\n    {RULE}\n''')", 3),
        ("a.py", f"P = 'Hi.\\n{RULE}'", 1),
        ("a.ts", f"// don't\nconst p = `\n${{x}}{RULE}`;", 3),
        ("a.json", f'{{\n"prompt": "{RULE}"}}'.replace("gu", "\\u0067u"), 2),
        ("a.yaml", f"agent:\n  prompt: '{RULE}'\n", 2),
        ("s/SKILL.md", f"---\nname: s\ndescription: {RULE}\n---\n", 3),
    ],
)
def test_each_kind_of_file(ws, name, content, line):
    ws.write(name, content)
    assert traced(ws, RULE) == [f"{name}:{line} {RULE}"]


def test_joined_literals_filled_in_values_and_an_included_file(ws):
    ws.write("tone.md", f"{RULE}\n\n- Be kind\n")
    ws.write(
        "agent.py",
        '(\n"You are a triage bot for the "\n f"repository {repo}.\\n"\n f"Time: {now}\\n"\n)\n',
    )
    system = "You are a triage bot for the repository a/b.\nTime: 12:01\n"
    system += f"{RULE}\n\n- Be kind\nUser 7 is here"
    assert traced(ws, system) == [
        "agent.py:2 You are a triage bot for the",
        "agent.py:3 repository",
        "None:None a/b",
        "agent.py:3 .\nTime:",
        "None:None 12:01",
        f"tone.md:1 {RULE}\n\n- Be kind",
        "None:None User 7 is here",
    ]


def test_copies_comments_and_ignored_files_are_not_blamed(ws):
    ws.write(".git/HEAD", "")
    ws.write(".gitignore", "out/\n*.txt\n[bad\n\\\n")
    ws.write("app/.gitignore", "!kept.txt\n")
    for name in ("out/a.md", "a.txt", "node_modules/a.md"):
        ws.write(f"app/{name}", RULE)
    ws.write("app/a.py", f'# "{RULE}"')
    ws.write("app/request.json", {"messages": [{"role": "system", "content": RULE}]})
    app = ws / "app"
    assert traced(app, RULE) == [f"None:None {RULE}"]
    ws.write("app/README.md", RULE)
    ws.write("app/tests/test_a.py", f'assert "{RULE}"')
    ws.write("app/z/kept.txt", RULE)
    assert traced(app, RULE) == [f"z/kept.txt:1 {RULE}"]


def test_tools_in_code_manifests_and_servers(ws):
    ws.write("a.py", '\n\ndef weigh(item):\n    "Weighs an item."\n')
    ws.write(
        "b.ts", 'const t = tool({\n  name: "fire",\n  description: "Fires the kiln slowly.",\n});'
    )
    ws.write("tools.json", [{"name": "mix", "description": "Mixes a glaze from a recipe."}])
    ws.write(".mcp.json", {"mcpServers": {"shed": {"command": "npx"}}})
    tools = [
        ("weigh", "Weighs an item."),
        ("fire", "Fires the kiln slowly."),
        ("mix", "Mixes a glaze from a recipe."),
        ("mcp__shed__look", "Looks in the shed."),
        ("item", "Is made at run time."),
    ]
    assert traced(ws, "", tools) == [
        "a.py:3 weigh",
        "b.ts:2 fire",
        "tools.json:3 mix",
        ".mcp.json:3 mcp__shed__look",
        "None:None item",
    ]


def test_text_without_spaces(ws):
    ws.write("a.py", 'P = f"你是一个乐于助人的助手。{name}"')
    assert traced(ws, "你是一个乐于助人的助手。 7")[0] == "a.py:1 你是一个乐于助人的助手。"


def test_a_search_that_stops_early_says_so(ws, monkeypatch):
    monkeypatch.setattr(candidates, "FILE_LIMIT", 1)
    ws.write("a.md", "")
    ws.write("b.md", "")
    assert (
        "only part was searched" in blame(parse_request({"system": RULE}, "/messages"), str(ws))[1]
    )


def test_each_line_of_a_skills_body_has_its_own_number(cli):
    out = cli("show", SAMPLE / "runs/triage.jsonl@0", "--text").out
    assert re.search(r"SKILL.md:8 +│ 1. Search", out) and re.search(r"SKILL.md:13 +│ 3. If", out)
