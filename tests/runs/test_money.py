import json
import re
import subprocess

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given
from hypothesis import strategies as st

from shelfscope.prompts.prices import Prices, dollars
from shelfscope.prompts.response import ProviderError, Tokens
from tests.helpers import RUN, jsonl
from tests.hosts import real
from tests.runs.recorded import Tape
from tests.runs.test_show import COMPACTED, FORK, result, said, turn

SONNET = "claude-sonnet-4-5"
COUNTS = st.sampled_from([0, 7, 90_000, 199_999, 200_000, 272_001])


@given(st.sampled_from([SONNET, "gpt-5.5", "gemini-2.5-pro"]), st.builds(Tokens, *[COUNTS] * 4))
def test_a_cost_is_the_price_lists_own(model, used):
    usage = Usage(
        input_tokens=used.sent,
        output_tokens=used.output,
        cache_read_tokens=used.cache_read,
        cache_write_tokens=used.cache_write,
    )
    assert Prices().cost(model, used) == pytest.approx(float(calc_price(usage, model).total_price))


@pytest.mark.parametrize(
    "name", ["anthropic/claude-sonnet-4.5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"]
)
def test_a_gateways_name_for_a_model_is_priced(name):
    assert Prices().rates(name).output == 15


def test_a_tier_starts_above_its_size():
    assert [Prices().rates(SONNET, n).input for n in (200_000, 200_001)] == [3, 6]


def test_a_runs_total_is_the_sum_of_its_turns_each_at_its_own_tier(ws, cli):
    # With the 3 fresh tokens of each turn, the first prompt is the largest of the lower tier.
    cached = [199_997, 300_000, 150_000, 199_998]
    lines = [turn(n, read, model=SONNET) for n, read in enumerate(cached, 1)]
    file = ws.write("run.jsonl", jsonl(*lines))
    usages = [Usage(input_tokens=n + 3, cache_read_tokens=n, output_tokens=5) for n in cached]
    listed = [float(calc_price(usage, SONNET).total_price) for usage in usages]
    shown = cli("show", file, "--json").json
    assert [each["cost"] for each in shown["turns"]] == pytest.approx(listed)
    assert shown["cost"] == shown["total"]["cost"] == pytest.approx(sum(listed))
    assert cli("runs", file, "--json").json[0]["cost"] == pytest.approx(sum(listed))


def test_amounts_are_never_rounded_to_nothing():
    assert [*map(dollars, (None, 0, 1e-9, 0.0042, 0.042, 1234.5))] == [
        "?", "$0.00", "$0.0001", "$0.0042", "$0.042", "$1,234.50",
    ]  # fmt: skip


def test_an_unknown_model_has_no_cost_until_the_configuration_prices_it(ws, cli):
    file = ws.write(
        "run.jsonl", jsonl(turn(1, 0, 10**6, model=SONNET), turn(2, 10**6, model="kiln-1.5"))
    )
    shown = cli("show", file, "--json").json
    assert (shown["cost"], shown["total"]["cost"], shown["turns"][1]["cost"]) == (None,) * 3
    assert "no price for kiln-1.5" in cli("show", file).out
    ws.config(f"[prices.kiln-1.5]\ninput = 2\noutput = 0\n[prices.{SONNET}]\ncache_write = 1\n")
    assert cli("show", file, "--json").json["cost"] == pytest.approx(3, abs=0.001)
    assert cli("runs", ws, "--json").json[0]["cost"] == pytest.approx(3, abs=0.001)
    for text in ('[prices.m]\ninput = "$2"', "[prices.m]\ninptu = 2", "[prices]\ninput = 2"):
        ws.config(text)
        done = cli("runs", ws)
        assert done.status == 2 and "shelfscope.toml:2" in done.err


def hour_cached(n):
    line = turn(n, 0, 100_000, model=SONNET)
    line["message"]["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 100_000}
    return line


def test_a_total_has_the_sub_agents_but_no_fork_and_an_hours_cache_costs_more(ws, cli):
    file = ws.write(f"{RUN}.jsonl", jsonl(hour_cached(1)))
    ws.write(f"{RUN}/subagents/agent-a.jsonl", jsonl(turn(2, 0, 100_000, model=SONNET)))
    ws.write(
        "fork.jsonl", jsonl(*(x | {"sessionId": FORK} for x in (hour_cached(1), hour_cached(3))))
    )
    for shown in (cli("show", file, "--json").json, cli("show", RUN, ws, "--json").json):
        assert (round(shown["cost"], 2), round(shown["total"]["cost"], 2)) == (0.6, 0.98)
        assert [line["kind"] for line in shown["verdict"]] == ["sub-agent"]


@real.needs_hosts
def test_costs_agree_with_ccusage(home, cli):
    lines = [
        hour_cached(1),
        turn(2, 100_000, 900, model=SONNET),
        turn(3, 5, 50_000, model="claude-opus-4-6"),
    ]
    lines[0]["message"]["usage"]["cache_creation"]["ephemeral_5m_input_tokens"] = 0
    file = home.write(f".claude/projects/p/{RUN}.jsonl", jsonl(*lines).replace('": ', '":'))
    command = real.isolated(real.ccusage(), "claude", "session", "--offline", "--json")
    theirs = json.loads(subprocess.check_output(command))["totals"]["totalCost"]
    assert cli("show", file, "--json").json["cost"] == pytest.approx(theirs, rel=0.01)


def verdict(cli, file):
    return {line["kind"]: line for line in cli("show", file, "--json").json["verdict"]}


def test_a_large_result_costs_its_first_sending_and_each_turn_until_a_compaction(ws, cli):
    read = [("c", "Read", {"file_path": "build.log"})]
    lines = [turn(1, 0, 997, read, SONNET), result(2, "c", "x" * 168_000)]
    lines += [turn(3, 1000, 40_100, model=SONNET), turn(4, 41_100, model=SONNET)]
    lines += [turn(5, 41_100, model=SONNET), COMPACTED]
    lines += [turn(10, 1000, 900, [("d", "Read", {})], SONNET), result(11, "d", "y" * 167_000)]
    lines += [turn(12, 1900, 40_000, model=SONNET)]
    line = cli("show", ws.write("run.jsonl", jsonl(*lines)), "--json").json["verdict"][0]
    assert line["text"] == "One Read of build.log, 40,000 tokens, was carried for 3 turns"
    assert (line["turn"], line["tokens"]) == (0, 120_000)
    assert line["cost"] == pytest.approx(0.04 * (3.75 + 2 * 0.3))


def test_a_cache_break_costs_what_was_paid_above_the_cached_rate(ws, cli):
    lines = turn(1, 0, 100_000, model=SONNET), turn(2, 0, 100_000, model=SONNET, seconds=999)
    line = verdict(cli, ws.write("run.jsonl", jsonl(*lines)))["cache-break"]
    assert line["cost"] == pytest.approx(0.1 * (3.75 - 0.3))


def test_a_result_that_reads_as_an_error_is_a_failure(ws, cli):
    chat = (tape := Tape(ws)).chat("Go.")
    for text in (
        "Error: no such item",
        "Wall time: 1\nProcess exited with code 2",
        "No Error: fine",
    ):
        chat.turn("", [("weigh", {})]).results(text)
    chat.turn("Done.")
    assert cli("runs", tape.path, "--json").json[0]["failed"] == 2


def failing(ws, tool, arguments, fixed_at=None):
    lines = [said(0, "Go.")]
    for n, args in enumerate(arguments, 1):
        lines += [
            turn(2 * n, calls=[(f"c{n}", tool, args)]),
            result(2 * n + 1, f"c{n}", "no", n != fixed_at),
        ]
    return ws.write("run.jsonl", jsonl(*lines))


def test_a_loop_is_one_tool_failing_on_one_target_and_its_advice_fits(ws, cli):
    edits = [
        {"file_path": "calc.py", "old_string": "a" * n, "new_string": "b"} for n in range(1, 5)
    ]
    line = verdict(cli, failing(ws, "Edit", edits))["loop"]
    assert (
        line["text"] == "Edit of calc.py failed 4 times, turns 0 to 3" and "read" in line["advice"]
    )
    assert "loop" not in verdict(cli, failing(ws, "Edit", edits, fixed_at=3))
    assert "loop" not in verdict(
        cli, failing(ws, "Read", [{"file_path": f"a{n}.py"} for n in range(4)])
    )
    tests = failing(
        ws, "Bash", [{"command": f"pytest tests/test_a.py {flag}"} for flag in ("", "", "-x")]
    )
    assert verdict(cli, tests)["loop"]["advice"] == ""
    assert "what to do instead" not in cli("show", tests).out
    assert "what to do instead" in cli("show", failing(ws, "mcp__a__b", [{"n": 1}] * 3)).out


def test_the_verdict_has_five_lines_at_most_the_costliest_first_and_keeps_an_error(ws, cli):
    tape = Tape(ws)
    chat = tape.chat("Go.")
    for n in range(8):
        chat.turn("", [("weigh", {"n": n})], Tokens(9000 * n + 99, 5)).results(f"{n}" * 36_000)
    chat.turn(error=ProviderError(400, "invalid_request_error", "prompt is too long"))
    lines = cli("show", tape.path, "--json").json["verdict"]
    assert [line["kind"] for line in lines] == ["error", "never-cached", *["carried"] * 3]
    assert [line["turn"] for line in (*lines[2:], lines[0])] == [0, 1, 2, 8]


def test_a_turns_text_bill_and_usage_for_any_agent(sample, cli):
    file = sample / "runs/triage.jsonl"
    text = cli("show", file, "--turn", 20, "--text").out
    assert re.search("^agent/agent.py:22 +│ Time: 12:01", text, re.MULTILINE)
    assert "compiled module 499" in text
    assert re.search("tone.md:1 +│ # Tone", text)
    bill = cli("show", f"{file}@20").out
    assert "result of read_file build.log" in bill and "6 results of edit_file" in bill
    assert "this turn cost $0.0" in bill
    used = {row["name"]: row["calls"] for row in cli("runs", file, "--usage", "--json").json}
    assert used["edit_file"] == 6 and "describe" not in used
    assert "Add --turn" in cli("show", file, "--text").err


def test_the_text_of_an_older_transcript_is_rebuilt_and_says_so(ws, cli):
    lines = [
        said(0, "Old."),
        turn(1),
        COMPACTED,
        said(10, "New."),
        turn(11, calls=[("c", "Read", {})]),
    ]
    file = ws.write("run.jsonl", jsonl(*lines, result(12, "c", "Clay."), turn(13)))
    text = cli("show", f"{file}@2", "--text").out
    assert "New." in text and "Clay." in text and "Old." not in text and "rebuilt" in text
