"""When a marked test fails, and when its file is written."""

import re
import shutil
from pathlib import Path

from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import FORMATS, read_response, write_response
from shelfscope.pytest_plugin.machine_paths import MachinePaths
from shelfscope.pytest_plugin.options import recording_path
from tests.proxy.provider import scripted
from tests.runs.recorded import read


def module(**bodies):
    tests = (f"def test_{name}(shelfscope):\n    {body}\n" for name, body in bodies.items())
    start = "import pytest\nfrom agent import ask\n"
    swallow = "def quietly(text):\n    try: ask(text)\n    except OSError: pass\n"
    return start + swallow + "".join(tests)


def test_a_replay_that_goes_another_way_fails_and_new_mends_it(project):
    prompt = project.path / "prompt.md"
    prompt.write_text("You work in a pottery shop.\nNever promise a delivery date.\n")
    kept = {"same": "ask('one')", "differs": "ask('one'); quietly(open('prompt.md').read())"}
    project.write(test_a=module(**kept, short="ask('one'); ask('two')", long="ask('one')"))
    project.record().assert_outcomes(passed=4)
    same = project.path / "recordings/test_a/test_same.json"
    written = same.stat().st_mtime_ns

    prompt.write_text("You work in a pottery shop.\nAlways promise a delivery date.\n")
    changed = {"short": "ask('one')", "long": "ask('one'); quietly('one')", "missing": "ask('one')"}
    project.write(test_a=module(**kept, **changed))
    result = project.run()
    result.assert_outcomes(passed=1, failed=4)
    said = result.stdout.str()
    assert "prompt.md:2" in said and "Never promise" in said and "Always promise" in said
    assert "never sent turn" in said and "HTTPError" not in said
    assert "no recording at recordings/test_a/test_missing.json" in said
    assert "--shelfscope-record=new" in said and project.seen == []

    project.record().assert_outcomes(passed=5)
    assert len(project.seen) == 3 and same.stat().st_mtime_ns == written
    project.run().assert_outcomes(passed=5)
    project.record("-k", "same", mode="all").assert_outcomes(passed=1)
    assert len(project.seen) == 1


def test_a_file_is_kept_unless_it_is_ours_and_there_is_an_answer(project):
    project.write(test_a=module(early="ask('one')", down="ask('one')", damaged="ask('one')"))
    project.record().assert_outcomes(passed=3)
    folder = project.path / "recordings/test_a"
    (folder / "test_foreign.json").write_text('{"mine": 1}')
    damaged = folder / "test_damaged.json"
    damaged.write_text(damaged.read_text()[:-40])
    before = project.recordings()
    bodies = {"early": "1 / 0", "unborn": "1 / 0", "skips": "pytest.skip()", "foreign": "ask('a')"}
    case = "@pytest.mark.shelfscope\nclass TestOld(__import__('unittest').TestCase):\n"
    project.write(test_a=module(**bodies) + case + "    def test_it(self): self.fail()")
    result = project.record(mode="all")
    result.assert_outcomes(failed=4, skipped=1)
    assert "not a recording that shelfscope wrote" in result.stdout.str() and project.seen == []

    project.write(test_a=module(down="quietly('two')", damaged="ask('one')"))
    project.url = closed_address()
    result = project.record()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*Nothing was recorded*", "*test_damaged.json:* is damaged*"])
    assert project.recordings() == before


def test_a_test_that_fails_while_recording_says_that_its_file_was_written(project):
    project.write(test_a=module(wrong="assert ask('one') == 'two'"))
    result = project.record()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*test_wrong.json now holds the turns of this failed run."])


def test_the_mask_that_a_failure_prints_makes_the_test_pass(project):
    project.write(test_a=module(clock="ask('It is 2026-01-02T10:11:12 now.')"))
    project.record().assert_outcomes(passed=1)
    later = module(clock="ask('It is 2026-03-04T15:16:17 now.')")
    project.write(test_a=later)
    marker = re.search(r"add (@pytest.*)", project.run().stdout.str())[1]
    project.write(test_a=later.replace("def test_", f"{marker}\ndef test_"))
    project.run().assert_outcomes(passed=1)


def closed_address():
    """The address of a server of ours that has stopped."""
    with scripted() as url:
        return url


def test_a_file_holds_no_secret_or_path_and_replays_elsewhere(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (project.path / "shelfscope.toml").write_text("[redact]\npatterns = ['CUST-\\d+']\n")
    project.write(
        test_a=r"""
        import os, pathlib, time, pytest, agent

        @pytest.fixture
        def farewell():
            yield
            agent.ask("Goodbye.")

        @pytest.mark.shelfscope(mask=[r"Time: \S+"])
        def test_it(tmp_path, farewell):
            paths = f"{tmp_path}/a.txt {os.getcwd()}/b.txt {pathlib.Path.home()}/c.txt"
            assert agent.ask(paths) == f"Heard: {paths}"
            agent.ask(f"Time: {time.time()} for CUST-4711 with THE_KEY")
        """.replace("THE_KEY", project.key)
    )
    project.record().assert_outcomes(passed=1)
    (text,) = project.recordings().values()
    assert not [each for each in (str(tmp_path.parent), project.key, "CUST-4711") if each in text]
    assert all(f"<shelfscope:{name}>/" in text for name in ("tmp_path", "root", "home"))
    runs = read(project.path / "recordings/test_a/test_it.json")
    assert sum(len(run.turns) for run in runs) == 3
    moved = shutil.copytree(project.path, tmp_path / "moved", ignore=lambda *_: ["__pycache__"])
    monkeypatch.chdir(moved)
    monkeypatch.setenv("HOME", str(tmp_path / "another home"))
    project.run("--rootdir", moved, "test_a.py").assert_outcomes(passed=1)


def test_a_path_that_is_streamed_in_fragments_is_swapped_whole():
    wire = FORMATS["anthropic"]
    text = "See /srv/my shop/a.txt, not /srv/my shopping or /old/srv/my shop."
    _, stream = write_response(wire, reply(text, (), Tokens(1, 1)), True)
    stored = MachinePaths({"root": Path("/srv/my shop")}).portable_response(stream)
    replayed = MachinePaths({"root": Path("/ci")}).local_response(stored)
    assert read_response(wire, replayed).text == text.replace("/srv/my shop/a", "/ci/a")


def test_no_two_tests_share_a_file_on_any_file_system():
    names = ["t", "A.t", "t[a]", "t[A]", "t[a/b]", "t[a_b]", "t[a:b]", "t[../x]", "t[é]"]
    names += [f"t[{'x' * 300}{n}]" for n in range(2)]
    paths = [recording_path(Path("tests/test_a.py"), name) for name in names]
    assert len({path.name.lower() for path in paths}) == len(names)
    assert {path.parent for path in paths} == {Path("tests/recordings/test_a")}
    assert max(len(path.name) for path in paths) < 140
