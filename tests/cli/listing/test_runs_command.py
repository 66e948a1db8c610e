"""The `runs` command: its filters, its table, and what it folds away."""

import copy
import errno
import os
import re
import time
from datetime import date, datetime, timedelta

import pytest
from rich.cells import cell_len

from shelfscope.analysis.listing.versions.comparison import comparison, figures_of
from shelfscope.cli.listing.times import parse_when
from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import ProviderError
from shelfscope.runs.library.families import Families
from shelfscope.runs.summary import summarise
from tests.helpers import RUN, jsonl
from tests.runs.recorded import Tape, read
from tests.runs.test_show import result, said, turn

MUG, JUG, VASE, BOWL = "My mug broke.", "Where is my jug?", "Refund the vase.", "A bowl, please."


@pytest.fixture(autouse=True)
def in_the_workspace(ws, monkeypatch):
    """The zone is not UTC, so that a day that is read in the wrong zone shows."""
    monkeypatch.chdir(ws)
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


def chat_at(tape, when, message):
    tape.clock = int(datetime.fromisoformat(when).timestamp() * 1000)
    return tape.chat(message, tools=("refund", "mcp__shop__track"))


@pytest.fixture
def shop(ws, in_the_workspace):
    """Four runs. The first fails twice, the second crosses midnight, and the third gets a 529."""
    tape = Tape(ws)
    chat = chat_at(tape, "2024-03-01T10:00", MUG)
    for _ in range(2):
        chat.turn("", [("refund", {"order": 1})]).results("No such order.", is_error=True)
    chat.turn("Sorry.")
    chat = chat_at(tape, "2024-03-02T23:50", JUG).turn("", [("mcp__shop__track", {})])
    tape.clock += 20 * 60_000
    chat.results("In Leeds.").turn("It is in Leeds.")
    overloaded = ProviderError(529, "overloaded_error", "Overloaded")
    chat_at(tape, "2024-03-04T09:00", VASE).turn(error=overloaded)
    chat_at(tape, "2024-03-05T21:00", BOWL).turn("", [("refund", {})]).results("Ok.").turn("Ok.")


def titles(done):
    return [row["about"] for row in done.json]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", [BOWL, VASE, JUG, MUG]),
        ("--since 2024-03-04", [BOWL, VASE]),
        ("--since 20240303", [BOWL, VASE, JUG]),
        ("--since 2024-03-01T10:05", [BOWL, VASE, JUG]),
        ("--since 2024-03-04T14:00:00Z", [BOWL, VASE]),
        ("--since 2024-03-04T14:01:00Z", [BOWL]),
        ("--until 2024-03-02", [JUG, MUG]),
        ("--since 2024-03-05 --until 2024-03-05", [BOWL]),
        ("--since 7d", []),
        ("--failed", [VASE, MUG]),
        ("--tool REFUND", [BOWL, MUG]),
        ("--tool track", [JUG]),
        ("--tool rack", []),
        ("--tool refund --failed", [MUG]),
        ("--grep LEEDS", [JUG]),
        ("--grep refund --since 2024-03-02 --failed", [VASE]),
        ("--sort turns --tool refund", [MUG, BOWL]),
        ("--sort cost --until 2024-03-04", [MUG, JUG, VASE]),
    ],
)
def test_filters_combine_and_every_form_of_answer_agrees(shop, cli, flags, expected):
    as_json = cli("runs", *flags.split(), "--json")
    assert (as_json.status, titles(as_json)) == (0, expected)
    text = cli("runs", *flags.split()).out
    printed = re.findall(r"^[0-9a-f-]{36}", text, re.MULTILINE)
    assert printed == [row["run"] for row in as_json.json]
    groups = cli("runs", *flags.split(), "--by", "agent", "--json").json
    assert sum(group["runs"] for group in groups) == len(expected)


def test_hits_come_only_with_a_search(shop, cli):
    assert all("hits" not in row for row in cli("runs", "--json").json)
    (row,) = cli("runs", "--grep", "it is in", "--json").json
    assert [(hit["turn"], hit["text"]) for hit in row["hits"]] == [(1, "It is in Leeds.")]


def test_a_row_says_what_went_wrong_with_the_codes_of_show(shop, ws, cli):
    lost = [said(1, "Go."), turn(2, calls=[("a", "Bash", {})]), turn(3), result(4, "nobody")]
    ws.write(f"{RUN}.jsonl", jsonl(*lost))
    rows = cli("runs", "--json").json
    expected = [["orphan-result", "unanswered-call"], [], ["provider-error"], []]
    assert [row["problems"] for row in rows] == [*expected, ["repeated-failure"]]
    for row in rows:
        codes = {finding["code"] for finding in cli("show", row["run"], "--json").json["findings"]}
        assert codes - {"no-tool-description"} == set(row["problems"])
    text = cli("runs").out
    assert re.search(f"Mar 01 2024 .*{MUG} +refund failed \N{MULTIPLICATION SIGN}2", text)
    assert re.search(f"{VASE} +529 .*Overloaded", text)


@pytest.mark.parametrize("width", [70, 80, 120, 140, 200])
def test_the_table_fits_the_terminal_and_loses_no_name_or_problem(
    shop, ws, cli, monkeypatch, width
):
    name = "a-log-with-a-name-that-is-long-enough-to-crowd"
    message = {"role": "user", "content": "茶碗が割れました " * 30}
    ws.write(f"{name}.jsonl", jsonl({"model": "m", "max_tokens": 9, "messages": [message]}))
    monkeypatch.setenv("COLUMNS", str(width))
    text = cli("runs").out
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(each in text for each in (name, "茶碗", MUG, "refund failed", "Overloaded"))
    assert ("PROBLEMS" in text) == (width >= 120)


@pytest.fixture
def family(ws):
    """A transcript with a sub-agent that fails, and with a warm-up."""
    model = "claude-sonnet-4-5"
    ws.write(f"{RUN}.jsonl", jsonl(said(1, "Tidy up."), turn(2, 9000, model=model)))
    search = turn(4, 9000, calls=[("a", "Grep", {})], model=model)
    failing = [said(3, "Search it."), search, result(5, "a", "Bad pattern.", True)]
    ws.write(f"{RUN}/subagents/agent-a.jsonl", jsonl(*failing))
    warm_up = [said(6, "Warmup"), turn(7, 9000, model=model)]
    ws.write(f"{RUN}/subagents/agent-b.jsonl", jsonl(*warm_up))


@pytest.mark.parametrize("flags", ["", "--failed", "--tool Grep"])
def test_sub_agents_are_folded_into_their_parents_row_with_their_cost(family, cli, flags):
    assert sum(row["cost"] for row in cli("runs", "--json").json) == pytest.approx(0.008352)
    done = cli("runs", *flags.split())
    _, row = done.out.splitlines()
    assert re.fullmatch(rf"{RUN} .* \$0.0084 +Tidy up. +Grep failed", row)
    assert all(each in done.err for each in ("1 sub-agent", "1 warm-up", "In all $0.0084."))


def test_all_lists_each_run_below_its_parent_with_its_own_cost(family, cli):
    done = cli("runs", "--all")
    rows = done.out.splitlines()[1:]
    assert rows[0].startswith(RUN) and [row.count("$0.0028") for row in rows] == [1, 1, 1]
    assert f"[sub-agent of {RUN}] Search it." in done.out
    assert "Folded" not in done.err and "In all $0.0084." in done.err


def test_a_forks_cost_is_in_the_total_and_not_in_its_parents_row(ws, cli):
    chat = Tape(ws).chat("Go.").turn("", [("weigh", {})]).results("2 kg")
    rewound = copy.deepcopy(chat.body)
    chat.turn("", [("weigh", {})]).results("3 kg").turn("Done.")
    rewound["messages"][-1]["content"][0]["content"] = "9 kg"
    chat.body = rewound
    chat.turn("", [("fire", {})]).results("Too hot.", is_error=True).turn("Sorry.")
    done = cli("runs")
    _, row = done.out.splitlines()
    assert re.search(r"\$0.001[34] +Go.$", row)
    assert "1 fork" in done.err and "with $0.0009 for folded runs" in done.err
    _, fork = cli("runs", "--failed").out.splitlines()
    assert "[fork of " in fork and "fire failed" in fork


def test_an_empty_listing_says_where_it_looked(cli):
    done = cli("runs")
    assert (done.status, done.out) == (0, "")
    assert all(each in done.err for each in ("this folder", "claude-code, codex", "--everywhere"))
    assert "No runs yet of codex in all folders" in cli("runs", "--host=codex", "--everywhere").err


def test_a_filter_that_leaves_nothing_is_named(shop, cli):
    said_so = cli("runs", "--since", "2024-03-02", "--tool", "refnd").err
    assert "--tool refnd leaves none of the 3 runs" in said_so and "Did you mean refund?" in said_so


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *[
            (["--since", bad], "is not a day or a time")
            for bad in ("soon", "", "7", "2024-02-30", "25:00", "9999-12-31", "1700000000")
        ],
        (["--since", "today", "--until", "yesterday"], "is not before --until"),
        (["--grep", " "], "not blank"),
        (["--by", "colour"], "invalid choice"),
        (["--delete", RUN, "--failed"], "takes no --failed"),
        (["--usage", "--by", "day"], "takes no --by"),
    ],
)
def test_a_bad_flag_is_explained(cli, flags, message):
    done = cli("runs", *flags)
    assert (done.status, done.out) == (2, "") and message in done.err


def test_a_time_may_be_given_from_now():
    for text, seconds in {"90m": 5400, "2 Hours ago": 7200, "1.5d": 129_600, "1w": 604_800}.items():
        assert parse_when(text).start == pytest.approx(time.time() - seconds, abs=50)
    assert date.fromtimestamp(parse_when("yesterday").start) == date.today() - timedelta(1)


def test_an_answer_that_was_cut_off_counts_as_a_failure(ws, cli):
    cut = turn(2)
    cut["message"]["stop_reason"] = "max_tokens"
    ws.write(f"{RUN}.jsonl", jsonl(said(1, "Write a saga."), cut))
    assert cli("runs", "--failed").out.endswith("Write a saga.  cut off\n")


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_cache_that_cannot_be_written_does_not_fail_a_listing(shop, ws, cli, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "replace", refuse)
    done = cli("runs", *ws.path.glob("*.jsonl"), "--json")
    assert (done.status, len(done.json), done.err) == (0, 4, "")


def test_the_failures_of_calls_say_that_they_leave_out_a_providers_error(shop, cli):
    assert "Not counted: 1 run with a provider's error" in cli("runs", "--by", "failure").err
    assert "Not counted" not in cli("runs", "--by", "failure", "--tool", "refund").err
    assert "Not counted" not in cli("runs", "--by", "day").err


def test_a_version_whose_requests_fail_does_not_pass_for_a_fix(shop, ws):
    (file,) = ws.path.glob("*.jsonl")
    runs = [summarise(run, str(file)) for run in read(file)]
    before, now = (figures_of(some, Families(runs), Prices()) for some in (runs[:2], runs[2:]))
    line = "An answer was cut off, blocked or an error in {} of 2 runs, from {} of 2."
    assert line.format(1, 0) in comparison(now, before, "rules.j2:7").splitlines()
    assert line.format(0, 1) in comparison(before, now, "rules.j2:7").splitlines()
    assert "An answer" not in comparison(before, before, "rules.j2:7")


def test_a_files_bad_lines_are_one_warning(ws, cli):
    for name, bad_lines in (("a", 3), ("b", 1)):
        line = jsonl({"type": "user", "sessionId": name, "message": {"content": MUG}})
        ws.write(f"{name}.jsonl", line + "oops\n" * bad_lines)
    err = cli("runs", "a.jsonl", "b.jsonl").err
    warnings = sorted(line for line in err.splitlines() if "bad-line" in line)
    assert [(line[:9], "(2 more like it)" in line) for line in warnings] == [
        ("a.jsonl:2", True),
        ("b.jsonl:2", False),
    ]


def test_a_warm_up_that_was_cut_off_does_not_count_against_a_version(shop, ws):
    (file,) = ws.path.glob("*.jsonl")
    run, other, *_ = (summarise(run, str(file)) for run in read(file))
    for about, expected in (("Warmup", 0), ("Find the jug", 1)):
        helper = other._replace(parent=run.id, about=about, problems=["cut-off"])
        assert figures_of([run], Families([run, helper]), Prices()).with_failed_request == expected
