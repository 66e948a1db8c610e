"""A recorded turn as a probe, from the recording to a check in a fresh clone."""

import json
import shutil
import sys

import pytest

from shelfscope.prompts.response import Tokens, reply
from tests.variants.test_edit_and_try import AGENT, FIXED, GUILTY, RULES, TONE, model

PROBE = '# Kept fixes.\n[[probe]]\nturn = "mug.jsonl@0"\n'
WANTED = 'expect = "create_replacement"\nnever = ["cancel_order"]\n'
UNSENT = 'print("The agent has finished its work for today.")\n'


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def clone_of(tmp_path, monkeypatch, cli, provider):
    """Records a bad run, fixes its prompt, and moves to a copy. The original stays, fixed."""

    def make(is_exported=False, start=".", answer=model):
        shop, clone, seen = tmp_path / "shop", tmp_path / "clone", provider(answer)
        agent = AGENT + UNSENT
        for name, text in {"rules.md": RULES, "tone.md": TONE, "agent.py": agent}.items():
            (shop / start).mkdir(parents=True, exist_ok=True)
            (shop / start / name).write_text(text)
        monkeypatch.chdir(shop / start)
        out = tmp_path / "all.jsonl" if is_exported else shop / "mug.jsonl"
        assert cli("record", "--out", out, "--", sys.executable, "agent.py").status == 0
        if is_exported:
            assert cli("show", out, "--export", shop / "mug.jsonl").status == 0
        edit(shop / start / "rules.md", GUILTY, FIXED)
        (shop / "shelfscope.toml").write_text(PROBE + WANTED)
        shutil.copytree(shop, clone)
        monkeypatch.chdir(clone)
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "empty"))
        seen.clear()
        return clone, seen

    return make


def check(cli, *flags):
    done = cli("check", "--json", *flags)
    about_probes = [f for f in json.loads(done.out) if f["file"].endswith("shelfscope.toml")]
    return done.status, about_probes


def tried(cli, *flags):
    return check(cli, "--try", "--samples", 2, *flags)


@pytest.mark.parametrize("is_exported", [False, True])
@pytest.mark.parametrize("start", [".", "app"])
def test_an_edit_that_brings_the_bug_back_fails_in_a_clone(clone_of, cli, is_exported, start):
    clone, seen = clone_of(is_exported, start)
    assert check(cli) == (0, []) and not seen
    assert tried(cli) == tried(cli) == (0, [])
    assert [FIXED in each.body["system"] for each in seen] == [True, True]
    edit(clone / start / "rules.md", FIXED, f"{FIXED}\n{GUILTY}")
    status, found = tried(cli)
    assert status == 1 and len(seen) == 4
    assert {(f["code"], f["line"]) for f in found} == {("probe-failed", 2)}
    assert any("2/2 (34% to 100%)" in f["message"] for f in found)


def test_an_export_that_fits_two_folders_is_not_guessed_at(clone_of, cli):
    clone, seen = clone_of(True, "app")
    shutil.copytree(clone / "app", clone / "other")
    status, (found,) = tried(cli)
    assert status == 1 and "both app and other" in found["message"] and not seen


def test_a_pass_means_that_every_edit_which_may_matter_was_checked(clone_of, cli):
    clone, _ = clone_of()
    agent = clone / "agent.py"
    edit(agent, "finished its work", "done all its work")
    assert tried(cli) == (0, [])
    for old, new in [
        ("200", "100 * 3"),
        ("claude-sonnet-4-5", "claude-haiku-4-5"),
        ("rules.md", "other_rules.md"),
    ]:
        edit(agent, old, new)
        status, (found,) = tried(cli)
        assert (status, found["code"]) == (1, "probe-skipped") and "agent.py:" in found["message"]
        edit(agent, new, old)
    (clone / "tone.md").unlink()
    status, (found,) = tried(cli)
    assert status == 1 and "the file is gone" in found["message"]


def test_a_record_without_sources_is_no_clean_pass(clone_of, cli):
    clone, seen = clone_of()
    lines = (clone / "mug.jsonl").read_text().splitlines(keepends=True)
    (clone / "mug.jsonl").write_text("".join(x for x in lines if "sources" not in json.loads(x)))
    (clone / "shelfscope.toml").write_text(PROBE + 'says = "41"')
    status, (found,) = tried(cli)
    assert status == 1 and "does not remember" in found["message"] and len(seen) == 2


def test_no_decided_sample_fails_and_is_asked_again(clone_of, cli):
    cut_off = reply("Well", [], Tokens(200, 20))._replace(stop_reason="max_tokens")
    _, seen = clone_of(answer=lambda received: cut_off)
    for sent in (2, 4):
        status, (found,) = tried(cli)
        assert (status, found["code"], len(seen)) == (1, "probe-skipped", sent)


def test_says_and_whom_a_turn_goes_to(clone_of, cli):
    clone, seen = clone_of()
    (clone / "shelfscope.toml").write_text(f'{PROBE}says = "41"\n{PROBE}says = "sorry"\n')
    status, (found,) = tried(cli, "--host", "codex", "--model", "gpt-5")
    assert (status, found["line"]) == (1, 6) and "/sorry/" in found["message"]
    assert [each.body["model"] for each in seen] == ["claude-sonnet-4-5"] * 2
    tried(cli, "--model", "openai:gpt-5")
    assert seen[-1].body["model"] == "gpt-5" and FIXED in json.dumps(seen[-1].body)
    (clone / "shelfscope.toml").write_text(f'{PROBE}{WANTED}[[probe]]\nask = "Hi"\nsays = "sorry"')
    assert cli("check", "--try").status == 2 and len(seen) == 4
    status, (found,) = tried(cli, "--model", "anthropic:claude-sonnet-4-5")
    assert "'Hi' must say /sorry/" in found["message"]


def test_a_bad_probe_is_reported_at_its_line_and_nothing_is_sent(clone_of, cli):
    clone, seen = clone_of()
    for rows, line, words in [
        ('says = "a"\nturn = "gone.jsonl@0"', 3, "no such file"),
        ('says = "a"\nturn = "mug.jsonl@7"', 3, "has 1 turn"),
        ('says = "a"\nturn = "tone.md@0"', 3, "cannot be opened"),
        ('says = "a"\nturn = "mug.jsonl"', 3, "FILE@N"),
        ('ask = "a"\nturn = "mug.jsonl@0"\nsays = "a"', 3, "both"),
        ('turn = "mug.jsonl@0"\nsays = "("', 3, "regular expression"),
        ('turn = "mug.jsonl@0"', 1, "`never` or `says`"),
    ]:
        (clone / "shelfscope.toml").write_text(f"[[probe]]\n{rows}\n")
        status, (found,) = check(cli)
        assert status and found["line"] == line and words in found["message"] and found["fix"]
        assert tried(cli)[0] and not seen


@pytest.mark.parametrize("flags", [["--json"], ["--text"], ["--raw"], ["--html", "a.html"]])
def test_export_takes_no_other_form_of_output(cli, flags):
    done = cli("show", "run", "--export", "a.jsonl", *flags)
    assert done.status == 2 and "--export writes a recording" in done.err
