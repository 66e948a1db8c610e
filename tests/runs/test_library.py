"""The RunLibrary: names, what is read and how often, and what its cache keeps."""

import copy
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope.analysis.runs.locations import open_library
from shelfscope.prompts.response import Tokens
from shelfscope.runs.failure_messages import failure_message
from shelfscope.runs.formats import Group
from shelfscope.runs.grouping import Grouping
from shelfscope.runs.library import Scope
from shelfscope.runs.library.cache import SummaryCache, code_stamp
from shelfscope.runs.summary import Summariser, summarise
from tests.helpers import RUN, jsonl
from tests.runs.recorded import Tape
from tests.runs.test_show import line, result, said, turn


@pytest.fixture
def reads(monkeypatch):
    """How often each file was read, by its name."""
    times = Counter()
    read = Group.read

    def counted(self, *args):
        times[os.path.basename(self.name)] += 1
        return read(self, *args)

    monkeypatch.setattr(Group, "read", counted)
    return times


def session(ws, n, text="Go."):
    """A transcript of two turns, named by its id as Claude Code names it."""
    run = f"{n:08d}-0000-4000-8000-000000000000"
    lines = [said(0, text), turn(10 * n + 1, 5), turn(10 * n + 2, 5)]
    return ws.write(f"{run}.jsonl", jsonl(*(each | {"sessionId": run} for each in lines)))


def test_a_name_gives_a_run_and_a_turn_and_nothing_is_printed(ws, capsys):
    tape = Tape(ws)
    tape.chat("Short.").turn("Done.")
    tape.chat("Long.").turn("", [("weigh", {})]).results("3 kg").turn("Done.")
    found = open_library().resolve(f"{tape.path}@1", Scope())
    assert (found.run.about, found.turn) == ("Long.", 1)
    assert "holds 2 runs" in found.notice
    by_id = open_library().resolve(found.run.id[:8], Scope(files=[str(tape.path)]))
    assert (by_id.run.id, by_id.turn, by_id.notice) == (found.run.id, None, "")
    assert capsys.readouterr() == ("", "")


def test_a_file_stands_for_the_original_even_if_its_fork_is_longer(ws):
    tape = Tape(ws)
    chat = tape.chat("Go.").turn("", [("weigh", {})]).results("2 kg")
    rewound = copy.deepcopy(chat.body)
    chat.turn("", [("weigh", {})]).results("3 kg").turn("Done.")
    rewound["messages"][-1]["content"][0]["content"] = "9 kg"
    chat.body = rewound
    for n in range(5):
        chat.turn("", [("fire", {"n": n})]).results("Hot.")
    library = open_library()
    found = library.resolve(str(tape.path), Scope())
    (fork,) = (run for run in library.runs if run.is_fork)
    assert fork.turns > len(found.run.turns) == 3
    assert "not a fork" in found.notice


def test_a_run_that_is_found_and_opened_is_read_once(ws, cli, reads):
    files = [session(ws, n) for n in range(8)]
    os.utime(files[3], (1, 1))
    assert cli("show", "00000003", ws).status == 0
    assert reads == {file.name: 1 for file in files}


def test_a_file_and_its_sub_agents_are_read_once(ws, cli, reads):
    file = ws.write(f"{RUN}.jsonl", jsonl(turn(1)))
    for n in range(2, 8):
        ws.write(f"{RUN}/subagents/agent-{n}.jsonl", jsonl(turn(n)))
    library = open_library()
    library.resolve(str(file), Scope())
    assert len([library.open(run) for run in library.runs]) == 7
    assert set(reads.values()) == {1}


def test_two_turns_of_one_run_are_compared_with_one_reading(ws, cli, reads):
    tape = Tape(ws)
    tape.chat("Go.").turn("", [("weigh", {})]).results("3 kg").turn("Done.")
    assert cli("diff", f"{tape.path}@0", f"{tape.path}@1").status == 0
    assert list(reads.values()) == [1]


def test_a_line_for_one_open_run_reads_no_other(ws, reads):
    files = [str(session(ws, n)) for n in range(8)]
    library = open_library()
    library.open_files(files)
    reads.clear()
    with open(files[0], "a") as file:
        file.write(jsonl(said(50, "More.")))
    library.open_files(files)
    assert reads == {os.path.basename(files[0]): 1}


def test_the_cache_serves_the_next_listing_and_forgets_a_file_that_is_gone(ws, cli, reads):
    gone = session(ws, 1, "The glaze cracked. " + "word " * 60_000 + "kilnlog")
    session(ws, 2, "The handle held.")
    before = cli("runs", ws, "--json").json
    reads.clear()
    assert cli("runs", ws, "--json").json == before and not reads

    def cached():
        with open(SummaryCache().path, "rb") as file:
            return file.read()

    assert b"glaze cracked" in cached() and b"kilnlog" not in cached()
    gone.unlink()
    # The listing of another folder notices too, and leaves this folder's other rows alone.
    cli("runs", ws.write("other/run.jsonl", jsonl(turn(1))))
    assert b"glaze cracked" not in cached() and b"handle held" in cached()


LARGE = "The glaze cracked. " + "word " * 60_000


def test_the_cache_forgets_the_last_file_of_a_folder_too(ws, cli):
    gone = session(ws, 1, LARGE)
    cli("runs", ws)
    gone.unlink()
    assert open_library().listing(Scope()) == []
    assert b"glaze cracked" not in Path(SummaryCache().path).read_bytes()


def test_a_file_with_no_run_is_read_once_and_still_reported(ws, reads):
    files = [str(ws.write("notes.jsonl", jsonl({"note": LARGE})))]
    for _ in range(2):
        library = open_library()
        assert library.listing(Scope(files=files, named=files)) == []
        assert [problem.code for problem in library.problems] == ["not-a-run"]
    assert reads == {"notes.jsonl": 1}


def test_a_file_that_could_not_be_read_is_tried_again(ws, monkeypatch):
    def refuse(*args):
        raise PermissionError

    scope = Scope(files=[str(session(ws, 1, LARGE))])
    with monkeypatch.context() as patch:
        patch.setattr("shelfscope.runs.formats.reader_for", refuse)
        assert open_library().listing(scope) == []
    assert len(open_library().listing(scope)) == 1


def test_a_cached_listing_follows_the_settings_and_the_code(ws, cli, reads, monkeypatch):
    lines = [said(0, LARGE), turn(1, calls=[("a", "Read", {})]), result(2, "a", "Too hot")]
    ws.write("run.jsonl", jsonl(*lines))

    def listed(settings):
        ws.write("shelfscope.toml", settings)
        reads.clear()
        (run,) = cli("runs", ws, "--json").json
        return run["failed"], run["cost"], bool(reads)

    assert listed("") == (0, None, True)
    assert listed("[prices.m]\ninput = 0\noutput = 1e6\n") == (0, 5, False)
    assert listed('[runs]\nfailed = ["hot"]\n') == (1, None, True)
    assert listed("") == (0, None, True)
    monkeypatch.setattr("shelfscope.runs.library.files.code_stamp", lambda: "newer")
    assert listed("") == (0, None, True)


def test_the_stamp_of_the_code_changes_with_any_module(ws, monkeypatch):
    monkeypatch.setattr("shelfscope.__file__", str(ws.write("code/__init__.py", "")))
    ws.write("code/hosts/reader.py", "A = 1")
    before = code_stamp.__wrapped__()
    ws.write("code/hosts/reader.py", "A = 12")
    assert code_stamp.__wrapped__() != before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[::-1],
        lambda data: data.replace(b"glaze", b"\xff" * 5),
    ],
    ids=["emptied", "cut", "scrambled", "no UTF-8"],
)
def test_a_damaged_cache_is_made_anew(ws, cli, reads, damage):
    session(ws, 1, LARGE)
    before = cli("runs", ws, "--json").json
    cache = Path(SummaryCache().path)
    cache.write_bytes(damage(cache.read_bytes()))
    assert cli("runs", ws, "--json").json == before
    reads.clear()
    assert cli("runs", ws, "--json").json == before and not reads


def test_processes_list_what_one_process_does(ws, monkeypatch):
    texts = ["Go.", "Half a face: \ud83d", *["Stop."] * 5]
    scope = Scope(files=[str(session(ws, n, text)) for n, text in enumerate(texts)])
    alone = open_library().listing(scope)
    monkeypatch.setattr("shelfscope.runs.library.files._MIN_BYTES_FOR_PROCESSES", 0)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    assert open_library(in_parallel=True).listing(scope) == alone and len(alone) == 7


def eventful():
    """Two failures of one kind, a provider's error, and a last turn in the next quarter hour."""
    return [
        said(0, "Go."),
        turn(1, 10, calls=[("a", "Read", {}), ("b", "Read", {})]),
        result(2, "a", "No file /srv/a.py after 3 tries", True),
        result(3, "b", "No file lib/b.py after 12 tries", True),
        line("system", 4, None, subtype="api_error", error="Overloaded"),
        turn(5, 20, calls=[("c", "Read", {})], model="other", seconds=1000),
        result(6, "c"),
    ]


def test_a_summary_has_problems_failures_and_what_each_model_did_when(ws):
    library = open_library()
    (run,) = library.listing(Scope(files=[str(ws.write("run.jsonl", jsonl(*eventful())))]))
    start = int(run.started)
    assert run.problems == ["provider-error", "repeated-failure"]
    assert run.failures == [("Read", "No file PATH after N tries", 2)]
    assert [(use.tool, use.times, use.failed) for use in run.uses] == [("Read", 3, 2)]
    assert run.activity == [(start, "m", 1, 2, 2), (start + 900, "other", 1, 1, 0)]
    assert [(spend.period, spend.model, spend.turns) for spend in run.spends] == [
        (start, "m", [Tokens(3, 5, 10)]),
        (start + 900, "other", [Tokens(3, 5, 20)]),
    ]


def test_a_listing_sees_a_call_that_the_user_did_not_wait_for(ws):
    calls = [("a", "Read", {}), ("b", "Read", {})]
    lines = [said(0, "Go."), turn(1, calls=calls), result(2, "b")]
    for more, problems in (([], []), ([said(3, "Never mind.")], ["unanswered-call"])):
        file = str(ws.write("run.jsonl", jsonl(*lines, *more)))
        (listed,) = open_library().listing(Scope(files=[file]))
        (opened,) = open_library().open_files([file])
        assert listed.problems == summarise(opened, file).problems == problems


def test_a_failures_message_is_short_and_holds_no_secret():
    key = "AIza" + ("abcdefgh" * 5)[:35]
    message = failure_message(f"Bad key {key} " + "and so on " * 99)
    assert "abcdefgh" not in message and len(message) <= 80
    assert "abcdefgh" not in failure_message("/long" * 27 + f" {key}")


def test_a_run_summarised_line_by_line_equals_one_summarised_at_once(ws):
    library = open_library()
    summariser = Summariser()
    lines = eventful()
    for n in range(2, len(lines) + 1):
        (run,) = library.open_files([str(ws.write("run.jsonl", jsonl(*lines[:n])))])
        assert summariser.summarise(run, "") == summarise(run, "")


@given(st.lists(st.lists(st.integers(0, 9), max_size=6), max_size=4))
def test_a_grouping_follows_any_change_and_looks_only_from_the_first_on(versions):
    grouping = Grouping()
    before = []
    for items in versions:
        asked = []

        def keys_of(new, asked=asked):
            asked.extend(new)
            return [n % 3 or None for n in new]

        grouping.update(items, keys_of)
        groups = {key: [n for n in items if n % 3 == key] for key in (1, 2)}
        assert grouping.groups == {key: group for key, group in groups.items() if group}
        same = max(n for n in range(len(items) + 1) if items[:n] == before[:n])
        assert asked == items[same:]
        before = items
