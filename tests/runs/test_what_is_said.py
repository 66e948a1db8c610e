import re

from tests.helpers import jsonl


def transcript(home, folder, *results):
    """A Claude Code run with a call for each result, which is its text and whether it failed."""
    common = {"sessionId": "abcd0000-0000-4000-8000-000000000000", "cwd": str(folder)}
    common["timestamp"] = "2026-12-01T12:00:00Z"
    lines = []
    for n, (text, failed) in enumerate(results):
        call = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": f"c{n}"}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "is_error": failed}
        lines += [
            {**common, "type": "assistant", "message": {"id": f"m{n}", "content": [call]}},
            {**common, "type": "user", "message": {"content": [{**result, "content": text}]}},
        ]
    place = re.sub("[^A-Za-z0-9]", "-", str(folder))
    return home.write(f".claude/projects/{place}/{common['sessionId']}.jsonl", jsonl(*lines))


def test_show_gives_each_failed_calls_error_with_both_its_ends(ws, home, cli):
    error = "Exit code 1\n" + "noise\n" * 500 + "kiln: \x1b[2Jtoo hot"
    transcript(home, ws.path, ("all well", False), (error, True))
    shown = cli("show", "abcd", ws, "--host", "all").out
    (said,) = [line for line in shown.splitlines() if "Exit code 1" in line]
    assert "line 3:" in said and said.endswith("kiln: \\x1b[2Jtoo hot") and len(said) < 300
    assert "all well" not in shown


def test_usage_says_which_runs_it_counted(ws, home, cli, tmp_path):
    home.skill(".claude/skills/mix")
    usage = ("runs", ws, "--host", "claude-code", "--usage")
    transcript(home, tmp_path / "elsewhere", ("", False))
    assert "No run was found, so `never` means nothing here. Try --everywhere" in cli(*usage).err
    assert "Counted in 1 run since 2026-12-0" in cli(*usage, "--everywhere").err


def test_a_file_that_memory_cannot_hold_is_named_in_place_of_no_runs(ws, home, cli, monkeypatch):
    file = transcript(home, ws.path, ("", False))

    def run_out(*args):
        raise MemoryError

    monkeypatch.setattr("shelfscope.runs.draft.Draft.add_call", run_out)
    for command in (("show", "abcd", file), ("show", file)):
        said = cli(*command).err
        assert "not enough memory" in said and file.name in said
    ws.write("long.jsonl", "x")
    assert "No runs yet" not in cli("runs", ws / "long.jsonl").err
