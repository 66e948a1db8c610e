import re
import shlex
import shutil
import textwrap

import pytest

import shelfscope
from shelfscope.prompts.response import reply
from tests.helpers import ROOT, SAMPLE
from tests.proxy.provider import KEY, scripted

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(textwrap.dedent(text), id=page.name)
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.fixture(autouse=True)
def beside_the_sample(tmp_path, monkeypatch):
    shutil.copytree(SAMPLE, tmp_path / "sample_shelves")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PAGER_LOG", str(tmp_path / "pages.log"))


@pytest.mark.parametrize("text", blocks("console"))
def test_commands_print_the_lines_shown(cli, text):
    for example in text.split("$ shelfscope ")[1:]:
        command, *shown = example.splitlines()
        done = cli(*shlex.split(command))
        assert done.status == 0
        for line in shown:
            assert re.search(
                ".*".join(re.escape(part.strip()) for part in line.split("…")), done.out
            ), line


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
    assert "time" in plan.servers or plan.check.ignore or plan.probes or plan.prices


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), target
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_the_library_page_names_every_public_name():
    text = (ROOT / "docs/library.md").read_text("utf-8")
    assert [name for name in shelfscope.__all__ if f"`{name}" not in text] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text("utf-8").splitlines()
