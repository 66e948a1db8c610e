"""The verdict adds up: the split of the cost, growth, messages, own files, and sizes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope.analysis.runs.report import run_report
from shelfscope.analysis.runs.spending import bar
from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import ProviderError, Tokens
from shelfscope.runs.library import Families
from shelfscope.runs.model import Answerer, Event, EventKind, Run, RunContents, Turn
from tests.app.driver import running
from tests.helpers import RUN, jsonl
from tests.runs.recorded import Tape
from tests.runs.test_show import COMPACTED, result, said, turn

# It costs $3 for a million tokens of input, $15 for output, $0.30 to read and $3.75 to write.
SONNET = "claude-sonnet-4-5"
COUNTS = st.sampled_from([0, 0, 7, 2000, 90_000, 250_000])
TURNS = st.tuples(
    st.builds(Tokens, *[COUNTS] * 4), st.none() | st.tuples(*[COUNTS] * 4), st.booleans()
)


def spend_of(shown):
    return {share["kind"]: share["cost"] for share in shown["spend"]}


@given(st.lists(TURNS, min_size=1, max_size=6))
def test_the_split_adds_up_and_no_dollar_is_in_two_lines(drawn):
    turns, events = [], []
    for n, (used, sizes, is_compacted) in enumerate(drawn):
        turns.append(Turn(str(n), n + 1, model=SONNET, tokens=used, sizes=sizes))
        events.append(Event(EventKind.TURN, n, n + 1))
        if is_compacted:
            events.append(Event(EventKind.COMPACTION, n, n + 1))
    run = Run("r", "requests", "log", RunContents(), turns=tuple(turns), events=tuple(events))
    report = run_report(run, Families([]), Prices())
    total = report.total_cost or 0
    assert sum(share.cost for share in report.spend) == pytest.approx(total, abs=1e-12)
    money = [line for line in report.verdict if line.kind != "never-cached"]
    assert sum(line.cost or 0 for line in money) <= total + 1e-9
    assert [sum(layers) for layers in report.layers if min(layers) < 0] == []
    if report.spend:
        assert len("".join(cells for _, cells in bar.segments(report.spend, 40))) == 40


def test_each_kind_gets_its_own_tokens_and_a_break_only_what_it_added(ws, cli):
    lines = [
        turn(1, 0, 9997, model=SONNET),
        turn(2, 9997, 20_000, model=SONNET),
        turn(3, 29_997, 1000, model=SONNET),
        turn(4, 0, 30_997, model=SONNET, seconds=9999),
    ]
    spend = spend_of(cli("show", ws.write("run.jsonl", jsonl(*lines)), "--json").json)
    assert spend == pytest.approx(
        {
            "prompt": 0.010 * (3.75 + 3 * 0.3),
            "conversation": (0.020 + 0.021) * 0.3,
            "new-input": 0.021 * 3.75,
            "output": 20 * 15e-6,
            "cache-break": 0.031 * (3.75 - 0.3),
        },
        rel=0.005,
    )


def test_growth_comes_first_in_a_long_run_and_the_lines_cover_the_money(ws, cli):
    lines = [said(0, "Go.")]
    lines += [turn(n + 1, 3800 + 1200 * n, 1197, model=SONNET) for n in range(100)]
    file = ws.write("run.jsonl", jsonl(*lines))
    shown = cli("show", file, "--json").json
    first = shown["verdict"][0]
    assert (first["kind"], first["turn"]) == ("growth", 99)
    assert "from 5,000 to 123,800 tokens" in first["text"]
    assert sum(line["cost"] for line in shown["verdict"]) > 0.95 * shown["cost"]
    text = cli("show", file).out
    assert re.search(r"grew from.*\n +Each turn pays", text)
    assert re.search(r"^█+▒+░+$", text, re.MULTILINE) and "█ read again" in text


def test_growth_takes_in_the_large_results_that_get_no_line(ws, cli):
    chat = (tape := Tape(ws)).chat("Go.")
    for n in range(16):
        chat.turn("", [("weigh", {"n": n})], Tokens(9000 * n + 99, 5)).results(f"{n % 9}" * 36_000)
    shown = cli("show", tape.path, "--json").json
    lines = [line for line in shown["verdict"] if line["kind"] in ("growth", "carried")]
    spend = spend_of(shown)
    assert {line["kind"] for line in lines} == {"growth", "carried"}
    assert sum(line["cost"] for line in lines) == pytest.approx(
        spend["conversation"] + spend["new-input"]
    )


def test_a_cut_off_answer_is_first_and_problems_leave_room_for_the_money(ws, cli):
    chat = (tape := Tape(ws)).chat("Go.")
    for n in range(4):
        chat.turn("", [("weigh", {})], Tokens(100 + n, 9000)).results("no", is_error=True)
    chat.turn(error=ProviderError(400, "invalid_request_error", "no"))
    kinds = [line["kind"] for line in cli("show", tape.path, "--json").json["verdict"]]
    assert kinds[:3] == ["error", "loop", "output"]

    cut = turn(3, 900_000, model=SONNET)
    cut["message"]["stop_reason"] = "max_tokens"
    file = ws.write("cut.jsonl", jsonl(turn(1, 0, 900_000, model=SONNET), cut))
    shown = cli("show", file, "--json").json
    assert [line["kind"] for line in shown["verdict"]][:2] == ["stop", "prompt"]
    assert shown["turns"][1]["stop_reason"] == "max_tokens"


@pytest.mark.parametrize("tools", [(), ("weigh",)])
def test_a_prompt_that_was_lost_did_not_go_with_all_turns(ws, cli, tools):
    chat = (tape := Tape(ws)).chat("Go.", tools=tools)
    for n in range(4):
        if n == 2:
            del chat.body["system"]
        chat.turn(f"This is answer number {n}, which is long enough to be distinct.").say("More.")
    text = cli("show", tape.path).out
    assert "went with 2 of 4 turns" in text and "went with all" not in text
    assert ("prompt went with 2 of 4 turns, and the tools with all 4 turns" in text) == bool(tools)
    assert "stop reason: end_turn" in cli("show", f"{tape.path}@1").out


def two_requests(ws):
    lines = [
        said(0, "Fire the kiln."),
        turn(1, 0, 9997, model=SONNET),
        turn(2, 9997, 20_000, model=SONNET),
        said(3, "<system-reminder>\nBe brief.\n</system-reminder>"),
        said(4, "Glaze the mug."),
        turn(5, 29_997, 1000, [("c", "Task", {})], SONNET),
        result(6, "c", "Done.") | {"toolUseResult": {"agentId": "a"}},
        turn(7, 30_997, 0, model=SONNET),
        COMPACTED,
        turn(12, 9997, 5000, model=SONNET),
    ]
    ws.write(f"{RUN}/subagents/agent-a.jsonl", jsonl(turn(20, 0, 100_000, model=SONNET)))
    return ws.write(f"{RUN}.jsonl", jsonl(*lines))


def test_a_message_costs_its_turns_and_sub_agents_and_afresh_saves_what_came_before(ws, cli):
    file = two_requests(ws)
    shown = cli("show", file, "--json").json
    first, second = shown["messages"]
    assert [(m["turn"], m["text"]) for m in (first, second)] == [
        (0, "Fire the kiln."),
        (2, "Glaze the mug."),
    ]
    assert first["cost"] == pytest.approx(sum(each["cost"] for each in shown["turns"][:2]))
    assert first["cost"] + second["cost"] == pytest.approx(shown["total"]["cost"])
    assert sum(spend_of(shown).values()) == pytest.approx(shown["total"]["cost"])
    assert spend_of(shown)["sub-agent"] == pytest.approx(0.375, rel=0.01)
    assert first["saved_afresh"] == 0
    assert second["saved_afresh"] == pytest.approx(2 * 0.020 * 0.3, rel=0.01)
    assert re.search(r"\$0.012 +2  Glaze the mug", cli("show", file).out)


async def test_the_app_shows_the_split_and_a_message_leads_to_its_turn(ws):
    async with running(two_requests(ws), (80, 24)) as ui:
        await ui.press("5")
        await ui.sees("Cost: sub-agents 7")
        await ui.press("g", "end")
        await ui.sees("turn 2: Glaze the mug.", "$0.012 less in a new session")
        await ui.until(lambda: ui.app.pane.run_view.panel.turn == 2)


def test_an_unknown_price_gives_no_split_but_still_a_verdict(ws, cli):
    lines = [said(0, "Go."), *(turn(n, 9000 * n, model="kiln-1") for n in (1, 2, 3, 4))]
    shown = cli("show", ws.write("run.jsonl", jsonl(*lines)), "--json").json
    assert shown["spend"] == [] and shown["messages"][0]["cost"] is None
    assert ("growth", None) in [(line["kind"], line["cost"]) for line in shown["verdict"]]


def test_the_users_files_in_a_hosts_first_message_are_prompt_and_have_a_line(ws, cli):
    rules = "Wedge the clay before you throw it.\n" * 300
    path = ws.write("CLAUDE.md", rules)
    reminder = (
        f"<system-reminder>\nContents of {path} (project instructions):\n\n{rules}"
        "</system-reminder>"
    )
    blocks = [{"type": "text", "text": text} for text in (reminder, "Throw a mug.")]
    chat = (tape := Tape(ws)).chat(blocks, "You are Claude Code. " * 200)
    for n in range(3):
        chat.turn("", [("weigh", {"n": n})], Tokens(3800 + 9 * n, 5), host="claude-code")
        chat.results(f"It weighs {n} kilos, which is a lot.")
    shown = cli("show", tape.path, ws, "--json").json
    (own,) = shown["own_files"]
    parts = cli("show", f"{tape.path}@2", ws, "--json").json["parts"]
    assert own["title"] == "CLAUDE.md"
    in_bill = sum(part["tokens"] for part in parts if part["source"] == str(path))
    assert own["tokens"] == pytest.approx(in_bill, abs=1)
    lines = [line for line in shown["verdict"] if line["kind"] == "prompt"]
    assert f"Your own files are {own['tokens']:,} tokens" in lines[0]["text"]
    assert sum(line["cost"] for line in lines) == pytest.approx(spend_of(shown)["prompt"])
    assert spend_of(shown)["prompt"] > 0.95 * shown["cost"]
    assert [message["text"] for message in shown["messages"]] == ["Throw a mug."]


def test_a_text_has_one_size_in_the_verdict_and_in_every_turns_bill(sample, cli):
    file = sample / "runs/triage.jsonl"
    turns = [cli("show", f"{file}@{n}", "--json").json for n in (0, 8, 19, 29)]
    sizes = {}
    for shown in turns:
        for part in shown["parts"]:
            assert sizes.setdefault(part["text"], part["tokens"]) == part["tokens"]
    size = re.search(r"build.log, (\S+) tokens", cli("show", file).out)[1]
    for n in (8, 29):
        assert re.search(rf"build.log +18,390 +{size} ", cli("show", f"{file}@{n}").out)
    # The count grew by 4,562 with that result.
    assert int(size.replace(",", "")) == pytest.approx(4562, rel=0.02)
    for shown in turns:
        parts = sum(part["tokens"] for part in shown["parts"])
        assert parts == pytest.approx(shown["tokens"], rel=0.05)


def test_a_text_that_is_not_ascii_is_sized_by_its_bytes_throughout(ws, cli):
    tape = Tape(ws)
    tape.chat("Go.", "陶芸家です。" * 100).turn("Yes.", tokens=Tokens(700, 2))
    parts = cli("show", f"{tape.path}@0", "--json").json["parts"]
    assert sum(part["tokens"] for part in parts) == pytest.approx(700, abs=3)


@pytest.mark.parametrize("order", [1, -1])
def test_a_diff_with_a_stand_in_sizes_both_sides_by_one_scale(ws, cli, order):
    real, stand_in = Tape(ws, "real.jsonl"), Tape(ws, "stand-in.jsonl", Answerer.STAND_IN)
    system = "You are a potter. " * 200
    real.chat("Go.", system).turn("Yes.", tokens=Tokens(1000, 2))
    stand_in.chat("Go.", f"{system}Be very brief.").turn("Yes.", tokens=Tokens(876, 2))
    sides = [f"{real.path}@0", f"{stand_in.path}@0"][::order]
    sizes = cli("diff", *sides, "--json").json["tokens"]
    assert [sizes["old"], sizes["new"]][::order] == [1000, 1004]


async def test_changes_on_a_transcript_give_the_turns_whole_counts(ws):
    lines = said(0, "Go."), turn(1, 38_997), said(2, "More."), turn(3, 39_997)
    async with running(ws.write("run.jsonl", jsonl(*lines))) as ui:
        await ui.press("5")
        await ui.sees("More.")
        await ui.press("right", "v", "v")
        await ui.sees("39,000 to 40,000 tokens")


def test_the_summary_after_a_compaction_is_new_input(ws, cli):
    spend = spend_of(cli("show", two_requests(ws), "--json").json)
    assert spend["conversation"] == pytest.approx((0.020 + 0.021) * 0.3, rel=0.01)


def test_the_tokens_that_went_in_include_those_of_the_cache(ws, cli):
    (tape := Tape(ws)).chat("Go.").turn("Done.", tokens=Tokens(3, 46, 200, 807))
    assert cli("show", tape.path).out.count("1,010 tokens in (200 cached), 46 out") == 2
