"""The totals of `runs --by`."""

import time

import pytest
from rich.cells import cell_len

from shelfscope.analysis.listing.groups import group_runs
from shelfscope.prompts.prices import Prices
from shelfscope.runs.summary import summarise
from tests.analysis.listing.days import HAIKU, OPUS, SONNET, Session, write_days
from tests.runs.recorded import Tape, read

# What a turn of `Session.answer` costs at Sonnet's list prices.
TURN = (1000 * 3 + 1000 * 15 + 2000 * 3.75 + 30_000 * 0.3) / 1e6


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    with monkeypatch.context() as patch:

        def move_to(name):
            patch.setenv("TZ", name)
            time.tzset()

        move_to("UTC")
        yield move_to
    time.tzset()


@pytest.fixture
def grouped(home, ws, cli):
    write_days(home)
    return lambda by, *flags: cli("runs", ws, "--everywhere", "--by", by, *flags)


def counts(done):
    return [(r["key"], r["runs"], r["turns"], r["calls"], r["failed"]) for r in done.json]


def test_a_turn_counts_once_on_the_day_that_it_was_made(grouped):
    assert counts(grouped("day", "--json")) == [
        ("2026-01-03", 1, 2, 2, 1),
        ("2026-01-04", 2, 6, 2, 1),
        ("2026-01-05", 3, 3, 2, 2),
        ("2026-01-06", 1, 1, 1, 0),
    ]
    assert grouped("day", "--json").json[0] == {
        "key": "2026-01-03",
        "runs": 1,
        "turns": 2,
        "calls": 2,
        "failed": 1,
        "cost": pytest.approx(2 * TURN),
    }


def test_days_are_those_of_the_local_time(grouped, zone):
    zone("<+0530>-5:30")
    turns = {row["key"]: row["turns"] for row in grouped("day", "--json").json}
    assert turns == {"2026-01-04": 8, "2026-01-05": 2, "2026-01-06": 2}


@pytest.mark.parametrize(
    ("by", "rows"),
    [
        ("week", [("2025-12-28", 1, 2, 2, 1), ("2026-01-04", 5, 10, 5, 3)]),
        ("project", [("/work/shop", 4, 9, 6, 4), ("/work/site", 1, 3, 1, 0)]),
        ("agent", [("claude-code", 5, 12, 7, 4)]),
        ("model", [(OPUS, 2, 3, 0, 0), (SONNET, 4, 7, 6, 3), (HAIKU, 1, 2, 1, 1)]),
    ],
)
def test_each_grouping_divides_the_same_total(grouped, cli, ws, by, rows):
    done = grouped(by, "--json")
    assert counts(done) == rows
    listed = cli("runs", ws, "--everywhere", "--json").json
    total = sum(run["cost"] or 0 for run in listed)
    assert sum(row["cost"] for row in done.json) == pytest.approx(total)


def test_a_tool_has_its_own_calls_and_the_turns_of_its_runs(grouped):
    assert counts(grouped("tool", "--json")) == [
        ("Bash", 2, 5, 3, 2),
        ("Read", 1, 6, 2, 2),
        ("Skill", 1, 6, 1, 0),
        ("Task", 1, 6, 1, 0),
    ]


def test_a_skill_counts_however_it_was_opened_and_nothing_else_is_one(grouped, home):
    other = Session(6, "2026-01-05T11:00").say("Fire the pots")
    other.call("Read", file_path="/skills/firing/SKILL.md").call("mcp__s__read", path="firing")
    other.call("mcp__s__call", name="weigh").call("mcp__files__read", path="notes.txt").save(home)
    assert counts(grouped("skill", "--json")) == [("firing", 1, 4, 2, 0), ("glazing", 2, 7, 2, 0)]


def test_failures_that_differ_in_paths_and_numbers_are_one_group(grouped):
    assert counts(grouped("failure", "--json")) == [
        ("Bash: N failed in N", 1, 2, 2, 2),
        ("Read: File does not exist: PATH", 1, 6, 2, 2),
    ]


def test_a_failure_that_names_each_customer_is_one_group_for_each_tool(home, ws, cli):
    for n, name in enumerate(["Ada Byron", "Li", "José Núñez"], 1):
        session = Session(n, "2026-01-05T10:00").say("Refund it")
        session.call("refund", f"No order for {name}").call("track", "No order for Li").save(home)
    assert counts(cli("runs", ws, "--everywhere", "--by", "failure", "--json")) == [
        ("refund: No order for NAME", 3, 6, 3, 3),
        ("track: No order for Li", 3, 6, 3, 3),
    ]


def test_a_limit_in_time_cuts_the_runs_that_cross_it(grouped):
    limits = "--since", "2026-01-04", "--until", "2026-01-04"
    assert counts(grouped("day", "--json", *limits)) == [("2026-01-04", 2, 6, 2, 1)]
    before_midnight = grouped("day", "--json", "--until", "2026-01-03")
    assert counts(before_midnight) == [("2026-01-03", 1, 2, 2, 1)]
    assert "counted whole" in grouped("tool", *limits).err


def test_a_run_that_passes_a_filter_brings_its_sub_agents(grouped):
    assert counts(grouped("agent", "--json", "--tool", "Skill")) == [("claude-code", 1, 6, 4, 2)]


def test_the_table_has_bars_and_a_total_that_counts_each_run_once(grouped):
    assert grouped("day").out == (
        "DAY         RUNS  TURNS  CALLS  FAILED    COST\n"
        "2026-01-03     1      2      2       1  $0.069  ██▏\n"
        "2026-01-04     2      6      2       1   $0.33  ██████████\n"
        "2026-01-05     3      3      2       2   $0.10  ███▎\n"
        "2026-01-06     1      1      1       0  $0.035  █▏\n"
        "Total          5     12      7       4   $0.54\n"
    )
    assert grouped("tool").out.splitlines()[-1].split() == ["Total", "3", "7", "4"]


def test_a_long_key_is_wrapped_to_the_terminal_and_stays_text(grouped, home, monkeypatch):
    message = "\x1b[2J窯 is too hot " + "and the door is stuck " * 2
    Session(6, "2026-01-05T11:00").say("Fire the pots").call("fire", message).save(home)
    monkeypatch.setenv("COLUMNS", "80")
    out = grouped("failure").out
    assert max(map(cell_len, out.splitlines())) <= 80
    assert (out.count("stuck"), "\x1b" in out) == (2, False)


def test_turns_of_an_unknown_price_are_left_out_of_a_cost_and_marked(home, ws, cli):
    Session(1, "2026-01-05T10:00").say("Fire the pots").answer().answer("our-own").save(home)
    by_model = cli("runs", ws, "--everywhere", "--by", "model", "--json")
    assert [row["cost"] for row in by_model.json] == [pytest.approx(TURN), None]
    by_day = cli("runs", ws, "--everywhere", "--by", "day")
    assert by_day.out.count("$0.035+") + by_day.out.count("$0.034+") == 2
    assert "unknown price" in by_day.err
    assert "no failed call" in cli("runs", ws, "--everywhere", "--by", "failure").err


def test_with_no_prices_the_turns_decide_the_bars_and_the_order(home, ws, cli):
    Session(1, "2026-01-05T10:00").say("Fire").answer("aa").answer("zz").answer("zz").save(home)
    lines = cli("runs", ws, "--everywhere", "--by", "model").out.splitlines()
    assert [(line[:2], line.count("█")) for line in lines[1:3]] == [("zz", 10), ("aa", 5)]


def summaries(folder, *asks):
    tape = Tape(folder)
    for ask in asks:
        tape.chat(ask).turn(calls=[("weigh", {})]).results("ok").turn("Done.")
    return [summarise(run, str(tape.path)) for run in read(tape.path)]


@pytest.mark.parametrize("by", ["day", "model", "tool", "prompt"])
def test_a_group_knows_its_runs_newest_first(tmp_path, by):
    runs = summaries(tmp_path, "Weigh the jug", "Weigh the mug")
    (row,) = group_runs(runs, by, Prices(), folder=str(tmp_path))
    assert (row.runs, row.turns, row.calls, row.bar(4)) == (runs[::-1], 4, 2, "████")


def test_runs_that_name_each_other_as_parents_still_count_once(tmp_path):
    one, other = summaries(tmp_path, "Weigh the jug", "Weigh the mug")
    runs = one._replace(parent=other.id), other._replace(parent=one.id)
    assert [row.turns for row in group_runs(runs, "agent", Prices())] == [4]
