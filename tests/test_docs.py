import json
import re
import shlex
import shutil
import sys
import textwrap

import pytest

import shelfscope
from shelfscope.prompts.response import Tokens, reply
from shelfscope.sources.entries import STATE_NAMES, Standing
from shelfscope.sources.redact_settings import patterns_for
from shelfscope.sources.run_settings import failed_patterns_for
from tests.helpers import ROOT, SAMPLE, process
from tests.proxy.provider import KEY, scripted

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(textwrap.dedent(text), id=page.name)
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.fixture(autouse=True)
def beside_the_sample(tmp_path, monkeypatch, home):
    shutil.copytree(SAMPLE, tmp_path / "sample_shelves")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin/python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (tmp_path / "bin/python").chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PAGER_LOG", str(tmp_path / "pages.log"))


def check_examples(text, run):
    for example in text.split("$ shelfscope ")[1:]:
        command, *shown = example.splitlines()
        done = run(*shlex.split(command))
        assert done.status == 0, done.err
        for line in shown:
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("…"))
            assert re.search(pattern, done.out + done.err), line


@pytest.fixture
def provider(monkeypatch):
    """Its model picks the skill `deploy` if the prompt lists it."""

    def answer(received):
        picks = [("read", {"path": "deploy"})] * ("skill deploy" in json.dumps(received.body))
        return reply("Fine.", picks, Tokens(100, 5))

    with scripted(answer) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield


@pytest.mark.parametrize("text", blocks("console"))
def test_commands_print_the_lines_shown(cli, text):
    check_examples(text, cli)


@pytest.mark.parametrize("text", blocks("console provider"))
def test_commands_that_need_a_model_print_the_lines_shown(provider, text):
    check_examples(text, process)


def test_each_job_in_the_readme_is_one_command(provider, ws):
    ws.write(
        "agent.py",
        "import runpy; runpy.run_path('../sample_shelves/agent/agent.py', {}, '__main__')",
    )
    ws.write("server.py", (SAMPLE / "servers/pager.py").read_text())
    ws.skill(".claude/skills/deploy", "Ships a build.")
    for command in ("init -b main", "add .", "commit -m first"):
        ws.git(*command.split())
    ws.write("CLAUDE.md", "Never ship on a Friday.")
    commands = re.findall(r"\| `shelfscope (.*)` \|", PAGES[0].read_text("utf-8"))
    # This agent's run has one turn. The walkthrough's test runs the commands that name turn 1.
    commands = [command for command in commands if "bad.jsonl@1" not in command]
    shown = ["1 turn", "Triage the open", "", "agent.py", "Redacted", "deploy", "is in full"]
    shown += ["skillOverrides", "deploy", "Friday", "server_page", ""]
    for command, text in zip(commands, shown, strict=True):
        done = process(*shlex.split(command), cwd=ws, input=b"")
        assert done.status == 0 and text in done.out + done.err, done


def test_the_baseline_example_is_read(cli, ws):
    ((text,),) = (block.values for block in blocks("json"))
    ws.skill("mix", "Mixes a glaze from its recipe. Use when glazing.", "See [it](recipe.md).")
    assert "1 in the baseline" in cli("check", ws, "--baseline", ws.write("b.json", text)).err


@pytest.mark.parametrize("text", blocks("python"))
def test_python_examples_hold_their_own_assertions(text):
    assert "assert " in text
    exec(text, {})


@pytest.mark.parametrize("text", blocks("python agent"))
def test_the_agent_acts_once_however_often_it_is_run(text, monkeypatch):
    mail = {"to": "a@example.org", "subject": "Shipped"}
    calls = [[("describe", {"name": "mail"})], [("call", {"name": "mail_send", "args": mail})], []]
    with scripted(lambda got: reply("Fine.", calls[len(got.body["messages"]) // 2])) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        for expected in ([mail], []):
            exec(text, names := {})
            assert names["sent"] == expected


@pytest.mark.parametrize("text", blocks("toml"))
def test_configurations_load(ws, text):
    ws.config(text)
    plan = ws.load().plan
    has_probes = plan.probes or plan.turn_probes
    is_read = "time" in plan.servers or plan.check.ignore or has_probes or plan.prices
    assert is_read or patterns_for(str(ws)) or failed_patterns_for(str(ws))


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name
)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]+)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_concepts_defines_the_words_of_the_loop_and_each_state():
    rows = re.findall(r"^\| (.+?) \|", prose_of(ROOT / "docs/concepts.md"), re.MULTILINE)
    words = {"run", "turn", "host", "recording", "stand-in", "fork"}
    assert (words | {STATE_NAMES[standing] for standing in Standing}) - set(rows) == set()


def test_the_library_page_names_every_public_name():
    text = (ROOT / "docs/library.md").read_text("utf-8")
    assert [name for name in shelfscope.__all__ if f"`{name}" not in text] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text("utf-8").splitlines()
