"""`check --baseline`, with files of both format versions."""

import json

import pytest

from shelfscope.base.findings import Finding, Severity
from shelfscope.gate.baseline import not_in_baseline, write_baseline
from tests.cli.faulty_workspaces import CASES, GLAZE
from tests.helpers import ROOT

VERSION_1 = ROOT / "tests/data/baselines-v1"


@pytest.fixture
def baseline(tmp_path):
    return tmp_path / "baseline.json"


def finding(*subject, code="no-schema", file="/ws/tools.json", **more):
    return Finding(Severity.WARNING, code, file, 1, "Reworded", "", subject=subject, **more)


def new_subjects(baseline, findings, root="/ws"):
    return [f.subject for f in not_in_baseline(str(baseline), findings, root)]


def write_version_1(baseline, *messages):
    rows = [{"file": "tools.json", "code": "no-schema", "message": text} for text in messages]
    baseline.write_text(json.dumps({"version": 1, "findings": rows}))


@pytest.mark.parametrize("name", CASES)
def test_a_released_baseline_excuses_all_that_it_was_written_for(ws, cli, name):
    build, flags = CASES[name]
    build(ws)
    file = VERSION_1 / f"{name}.json"
    done = cli("check", ws, *flags, "--strict", "--all", "--baseline", file)
    # That release refused both copies of a Latin-1 skill, so neither shadowed the other.
    findings = [line for line in done.out.splitlines() if not line.startswith("  fix: ")]
    assert done.status == 0
    assert all("latin/SKILL.md:1: note shadowed" in line for line in findings)
    # It also told each of these hosts to link 13 skills of which the host had its own copy.
    copies = 13 if name in ("claude-code", "codex") else 0
    accepted = len(json.loads(file.read_text())["findings"]) - copies
    assert f"; {accepted} in the baseline" in done.err


@pytest.mark.parametrize(
    ("message", "old", "new"),
    [
        ("fire has no input schema, so any arguments fit", ["fire"], ["input"]),
        ("fire_2 has no input schema, so any arguments fit", ["fire_2"], ["fire"]),
        ("what is it has no input schema, so any arguments fit", ["what is it"], ["what is that"]),
        ("gemini: odd has an array (at /#/params/e)", ["odd", "/params/e"], ["array", "/params/e"]),
        ("gemini: odd has an array (at /#/params/e)", ["odd", "/params/e"], ["odd", "/params/f"]),
        ("it names docs/a.md, which does not exist", ["docs/a.md"], ["a.md"]),
        ("it names #/b.md, which does not exist", ["2024/b.md"], ["2024/c.md"]),
        ("the server 'a' has the key `cwd`, which Codex ignores", ["a", "cwd"], ["key", "cwd"]),
        ("the probe 'a\\\\b' expects mix within #", ["a\\b", "mix"], ["a\\b", "mi"]),
        ("there is no folder at attic.old", ["/ws/attic.old"], ["/ws/attic"]),
    ],
)
def test_a_version_1_row_excuses_its_reworded_finding_and_no_other(baseline, message, old, new):
    write_version_1(baseline, message)
    assert new_subjects(baseline, [finding(*new), finding(*old)]) == [tuple(new)]
    others = [finding(*new), finding(*old, code="bad-tool"), finding(*old, file="/ws/b.json")]
    assert len(new_subjects(baseline, others)) == 3


def test_a_short_subject_does_not_take_the_version_1_row_of_a_longer_one(baseline):
    write_version_1(baseline, "t has a broken `outputSchema`", "t has a broken schema: not valid")
    assert new_subjects(baseline, [finding("t"), finding("t", "outputSchema")]) == []


@pytest.mark.parametrize("message", ["Reworded", "t has no input schema"])
def test_a_version_1_row_excuses_only_one_of_several_repeats(baseline, message):
    write_version_1(baseline, message, message)
    assert new_subjects(baseline, [finding("t")] * 3) == [("t",)]


def test_a_row_excuses_only_one_of_several_repeats(ws, cli, baseline):
    nameless = {"description": "Has no name.", "inputSchema": {}}
    ws.write("tools.json", [nameless] * 2)
    cli("check", ws, "--write-baseline", baseline)
    assert cli("check", ws, "--baseline", baseline).status == 0
    ws.write("tools.json", [nameless] * 3)
    assert [f["code"] for f in cli("check", ws, "--baseline", baseline, "--json").json] == [
        "bad-tool"
    ]


def test_version_2_holds_no_message_line_or_absolute_path(baseline):
    old = [finding("/ws/b", size=2500), finding("a")]
    write_baseline(str(baseline), old, "/ws")
    row = {"file": "tools.json", "code": "no-schema"}
    assert json.loads(baseline.read_text()) == {
        "version": 2,
        "findings": [row | {"subject": ["a"]}, row | {"subject": ["b"], "size": 2500}],
    }
    moved = [finding(name, file="/ci/tools.json") for name in ("c", "/ci/b", "a")]
    moved = [f._replace(line=9, message="Reworded again") for f in moved]
    assert new_subjects(baseline, moved, "/ci") == [("c",)]


def test_a_baseline_holds_when_lines_move_and_shows_what_is_new(ws, cli, baseline):
    ws.skill("mix", GLAZE, "[a](a.md)\n")
    assert cli("check", ws, "--write-baseline", baseline).status == 0
    ws.skill("mix", GLAZE, "[b](b.md)\n\n[a](a.md)\n")
    (new,) = cli("check", ws, "--baseline", baseline, "--json").json
    assert (new["code"], new["line"]) == ("missing-file", 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "does not exist"),
        ('{"version": 2,\n"findings": [', "line 2"),
        ('{"version": 2}', "not a baseline"),
        ('{"version": 3, "findings": []}', "Upgrade shelfscope"),
    ],
)
def test_a_file_that_is_no_usable_baseline_is_an_error(ws, cli, baseline, text, cause):
    if text:
        baseline.write_text(text)
    done = cli("check", ws, "--baseline", baseline)
    assert (done.status, cause in done.err, str(baseline) in done.err) == (2, True, True)
