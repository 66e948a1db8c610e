"""Follows docs/walkthrough.md as a reader would, and the pages that carry on from it.

A `console shop` block is run, and must print the lines that it shows, in their order. With `fails`
it must exit 1, and with `offline` the model is stopped first. A `diff` block is an edit to the
agent's rules, and a block that is marked `file` is saved under the name in its first line.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, SHELFSCOPE

WALKTHROUGH = ROOT / "docs/walkthrough.md"
PROGRAMS = {
    "shelfscope": SHELFSCOPE,
    "python": [sys.executable],
    "pytest": [sys.executable, "-m", "pytest"],
}
OTHER_PAGES = [
    page
    for page in sorted((ROOT / "docs").glob("*.md"))
    if page != WALKTHROUGH and "```console shop" in page.read_text("utf-8")
]


def blocks_of(page):
    found = re.findall(r"```([\w ]+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return [(marks.split(), text) for marks, text in found]


def setup_line(start):
    (line,) = re.findall(rf"^{start}.*", WALKTHROUGH.read_text("utf-8"), re.MULTILINE)
    return line


def assert_shown_in_order(shown, printed):
    remaining = iter(printed.splitlines())
    for line in shown:
        if line.strip("… "):
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, got) for got in remaining), f"{line}\n\n{printed}"


class Reader:
    """Someone with the scripted model in one terminal, and the agent's folder in another."""

    def __init__(self, model):
        self.model = model
        model.stdout.readline()
        _, *exports = shlex.split(model.stdout.readline())
        self.variables = os.environ | dict(pair.split("=", 1) for pair in exports)
        self.variables |= {"COLUMNS": "100", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.defpath])
        copy = setup_line("cp -R") + " && pwd"
        done = subprocess.run(copy, shell=True, cwd=ROOT, env=self.variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        self.folder = Path(done.stdout.decode().strip())

    def follow(self, marks, text):
        if "offline" in marks:
            self.model.send_signal(signal.SIGINT)
            assert self.model.wait(30) == 0
            self.variables.pop("ANTHROPIC_API_KEY", None)
        if marks[:2] == ["console", "shop"]:
            for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                self.run(*example.splitlines(), status=int("fails" in marks))
        elif marks == ["diff"]:
            old, new = (line[1:] for line in text.splitlines())
            rules = self.folder / "prompts/rules.md"
            assert old in rules.read_text("utf-8")
            rules.write_text(rules.read_text("utf-8").replace(old, new), "utf-8")
        elif "file" in marks:
            (self.folder / text.splitlines()[0].removeprefix("# ")).write_text(text, "utf-8")

    def run(self, command, *shown, status):
        program, *args = shlex.split(command)
        done = subprocess.run(
            [*PROGRAMS[program], *args],
            cwd=self.folder,
            env=self.variables | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == status, done.stdout
        assert_shown_in_order(shown, done.stdout)


@pytest.fixture
def reader(home):
    Path(home).mkdir(exist_ok=True)
    _, script = setup_line("python scripts/").split()
    with subprocess.Popen(
        [sys.executable, script],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
        # A test run that was started in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as model:
        try:
            yield Reader(model)
        finally:
            model.kill()


def test_the_walkthrough_prints_what_it_shows(reader):
    for marks, text in blocks_of(WALKTHROUGH):
        reader.follow(marks, text)
    assert (reader.folder / "recordings/test_support/test_a_broken_mug_is_replaced.json").exists()


@pytest.mark.parametrize("page", OTHER_PAGES, ids=lambda page: page.name)
def test_a_page_that_starts_from_the_recorded_run_and_its_edit(reader, page):
    steps = blocks_of(WALKTHROUGH)
    reader.follow(*next(step for step in steps if "shelfscope record" in step[1]))
    reader.follow(*next(step for step in steps if step[0] == ["diff"]))
    for marks, text in blocks_of(page):
        reader.follow(marks, text)


@pytest.mark.parametrize("shown", [["second", "first"], ["fir"], ["first", "third …"]])
def test_lines_that_are_out_of_order_cut_short_or_not_printed_are_noticed(shown):
    with pytest.raises(AssertionError):
        assert_shown_in_order(shown, "first\nsecond\n")
