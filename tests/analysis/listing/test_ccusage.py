"""The totals of `runs --by` beside those of ccusage, on the same files."""

import json
import subprocess

import pytest

from tests.analysis.listing.days import Session, write_days
from tests.hosts import real

pytestmark = real.needs_hosts


def theirs(*args, zone="UTC"):
    command = real.isolated(real.ccusage(), *args, "--offline", "--json", "--timezone", zone)
    return json.loads(subprocess.check_output(command, env=real.environment()))


def ours(ws, by, *flags, zone="UTC"):
    done = real.shelfscope(
        "runs", ws, "--everywhere", "--json", "--by", by, *flags, env={"TZ": zone}
    )
    return pytest.approx({row["key"]: row["cost"] for row in done.json if row["cost"]})


def by_day(report, cost="totalCost"):
    return {day["date"]: day[cost] for day in report["daily"] if day[cost]}


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Kathmandu"])
def test_each_day_costs_the_same_in_any_time_zone(home, ws, zone):
    write_days(home)
    days = by_day(theirs("claude", "daily", zone=zone))
    assert len(days) >= 3
    assert days == ours(ws, "day", zone=zone)


def test_each_week_costs_the_same(home, ws):
    write_days(home)
    weeks = {week["week"]: week["totalCost"] for week in theirs("claude", "weekly")["weekly"]}
    assert len(weeks) == 2
    assert weeks == ours(ws, "week")


def test_each_model_costs_the_same_within_limits(home, ws):
    write_days(home)
    zone = "Asia/Kolkata"
    report = theirs("claude", "monthly", "--since", "20260104", "--until", "20260105", zone=zone)
    models = {each["modelName"]: each["cost"] for each in report["monthly"][0]["modelBreakdowns"]}
    assert len(models) == 3
    assert models == ours(ws, "model", "--since", "2026-01-04", "--until", "2026-01-05", zone=zone)


def test_warm_ups_side_questions_errors_and_unknown_models_add_up_the_same(home, ws):
    main = Session(1, "2026-01-05T23:50").say("Fire the pots").answer().answer("our-own")
    Session(1, "2026-01-05T23:49", agent="a1").say("Warmup").answer().save(home)
    aside = Session(1, "2026-01-06T00:05", agent="aside_question-b2")
    aside.lines = [line | {"isSidechain": True, "agentId": aside.agent} for line in main.lines]
    aside.say("What is a kiln?").answer().save(home)
    main.answer("<synthetic>").wait(hours=1).answer().save(home)
    Session(2, "2026-01-06T09:00", agent="a3").say("Its parent is gone").answer().save(home)
    days = by_day(theirs("claude", "daily"))
    assert len(days) == 2
    assert days == ours(ws, "day")


@pytest.mark.parametrize("kind", ["recorded", "line-types", "synthetic"])
def test_real_transcripts_of_claude_code_cost_the_same(home, ws, data, kind):
    for file in (data / "runs/claude-code" / kind).glob("*.jsonl"):
        # ccusage reads only lines with no space after a key, which is how the host writes them.
        home.write(f".claude/projects/p/{file.name}", file.read_bytes().replace(b'": ', b'":'))
    days = by_day(theirs("claude", "daily"))
    assert days
    assert days == ours(ws, "day")


@pytest.mark.parametrize("kind", ["recorded", "line-types"])
def test_real_transcripts_of_codex_cost_the_same(home, ws, data, kind):
    (file,) = (data / "runs/codex" / kind).glob("*.jsonl")
    home.write(".codex/sessions/2025/12/09/rollout-1.jsonl", file.read_bytes())
    days = by_day(theirs("codex", "daily"), "costUSD")
    assert days
    assert days == ours(ws, "day")
