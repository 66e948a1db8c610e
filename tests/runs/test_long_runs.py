"""What is made from a run does the work for a message once, and a gap is never a change."""

from pathlib import Path

import pytest

from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.prompts.response import Tokens
from tests.helpers import jsonl
from tests.html.test_page import data_of
from tests.runs.recorded import Tape
from tests.runs.test_show import COMPACTED, said, turn

RULES = [f"Rule {n}: weigh the clay before you throw it." for n in range(200)]


def with_clock(n):
    return "\n".join([*RULES[:100], f"It is minute {n}.", *RULES[100:]])


def recording(ws, turns, name="run.jsonl", change=lambda n, body: None, tokens=None):
    tape = Tape(ws, name)
    chat = tape.chat("Go.", with_clock(0))
    for n in range(turns):
        change(n, chat.body)
        chat.turn(f"Step {n}.", [("weigh", {"path": f"{n}.txt"})], tokens).results(f"It is {n} g.")
    return Path(tape.path)


def clock(n, body):
    body["system"] = with_clock(n)


def window(n, body):
    body["messages"][1:] = body["messages"][1:][-6:]


def edited_history(n, body):
    if n > 3:
        body["messages"][2 * n - 6]["content"][0]["content"] = "[cleared]"


def empty_blocks(n, body):
    if n:
        body["messages"][-2]["content"].insert(0, {"type": "text", "text": ""})
        body["messages"][-2]["content"].insert(0, {"type": "thinking", "thinking": " "})
    edited_history(n, body)


def prompts_of(page):
    """Each turn's sections as (title, text), put together as the page does."""
    data, lanes = data_of(page), {"standing": [], "conversation": []}

    def whole(section):
        if "base" not in section:
            return section["title"], section["text"]
        base = data["sections"][section["base"]]["text"].split("\n")
        lines = [*base[: section["head"]], section["text"], *base[len(base) - section["tail"] :]]
        return section["title"], "\n".join(lines)

    for prompt in data["prompts"]:
        for name, before in lanes.items():
            items = (before[slice(*x)] if isinstance(x, list) else [x] for x in prompt[name])
            lanes[name] = [number for item in items for number in item]
        yield [whole(data["sections"][n]) for n in lanes["standing"] + lanes["conversation"]]


def assert_page_agrees_with_text(ws, cli, file):
    cli("show", file, "--html", ws / "page.html")
    prompts = list(prompts_of(ws / "page.html"))
    assert prompts
    for n, prompt in enumerate(prompts):
        printed = cli("show", file, "--turn", n, "--text").out.split("── ")[1:]
        assert [title for title, _ in prompt] == [each.split(" (about")[0] for each in printed]
        for (_, text), each in zip(prompt, printed, strict=True):
            assert all(line in each for line in text.split("\n"))
    return prompts


@pytest.mark.parametrize("change", [clock, window, edited_history, empty_blocks])
def test_the_page_has_each_turns_whole_prompt(ws, cli, change):
    prompts = assert_page_agrees_with_text(ws, cli, recording(ws, 7, change=change))
    assert prompts[-1][1] == ("system prompt", with_clock(6 if change is clock else 0))
    assert prompts[-1][-1] == ("result of weigh 5.txt", "It is 5 g.")


def test_the_page_rebuilds_a_transcripts_conversation_across_a_compaction(ws, cli):
    records = [said(1, "One"), turn(2), said(3, "Two"), turn(4), COMPACTED, said(10, "Three")]
    file = ws.write("run.jsonl", jsonl(*records, turn(11)))
    prompts = assert_page_agrees_with_text(ws, cli, file)
    texts = [[text for _, text in prompt] for prompt in prompts]
    assert texts == [["One"], ["One", "Fine.", "Two"], ["Three"]]


@pytest.fixture
def traced(monkeypatch):
    """The number of blocks in each request that is divided into parts."""
    counts, original = [], TurnContexts.traced

    def counting(self, turn, request, *args, **more):
        counts.append(len(request.blocks))
        return original(self, turn, request, *args, **more)

    monkeypatch.setattr(TurnContexts, "traced", counting)
    return counts


def test_a_clock_costs_the_page_a_few_lines_a_turn(ws, cli, traced):
    cli("show", recording(ws, 60, change=clock), "--html", ws / "page.html")
    assert len(traced) == 60 and max(traced) == 4
    page = (ws / "page.html").read_text("utf-8")
    assert page.count(RULES[0]) == 1 and "It is minute 59." in page
    assert data_of(ws / "page.html")["prompts"][-1]["conversation"][0] == [0, 175]


def test_a_private_key_that_changes_is_hidden_at_every_turn(ws, cli):
    def rotate(n, body):
        key = [
            "-----BEGIN PRIVATE KEY-----",
            *"abc",
            f"hidden{n}MIIEvQIBADANBgkqhkiG9w0BAQEFAASC",
            *"abc",
            "-----END PRIVATE KEY-----",
        ]
        body["system"] = "\n".join([*RULES, *key])

    cli("show", recording(ws, 3, change=rotate), "--html", ws / "page.html")
    texts = [section["text"] for section in data_of(ws / "page.html")["sections"]]
    assert not any(f"hidden{n}" in text for n in range(3) for text in texts)


def late_system(n, body):
    body["system"] = with_clock(n // 8)


def late_history(n, body):
    if n == 8:
        body["messages"][2]["content"][0]["content"] = "[cleared]"


def late_setting(n, body):
    if n == 8:
        body["temperature"] = 0


def late_tool(n, body):
    if n == 8:
        body["tools"][0]["description"] = "New."


@pytest.mark.parametrize("change", [late_system, late_history, late_setting, late_tool])
def test_a_diff_of_two_runs_finds_a_late_change_anywhere_in_the_request(ws, cli, traced, change):
    runs = recording(ws, 10), recording(ws, 10, "other.jsonl", change)
    assert cli("diff", *runs, "--json").json["turn"] == 8
    assert max(traced[: 2 * 8]) == 3


def damaged(ws, line, **more):
    file = recording(ws, 6, "damaged.jsonl", **more)
    lines = file.read_text().splitlines(keepends=True)
    lines[line] = "{broken\n"
    file.write_text("".join(lines))
    return file


def test_a_damaged_run_says_that_it_is_partial_and_shows_its_gap(ws, cli):
    file = damaged(ws, 3)
    assert "partial" in cli("show", file).out.splitlines()[1]
    assert "partial" not in cli("show", recording(ws, 2)).out.splitlines()[1]
    assert "── gap in the recording" in cli("show", f"{file}@4", "--text").out
    cli("show", file, "--html", ws / "page.html")
    assert "partial" in data_of(ws / "page.html")["subtitle"]
    assert {turn["answered_by"] for turn in cli("show", file, "--json").json["turns"]} == {
        "provider"
    }


@pytest.mark.parametrize("line", [1, 3])
def test_a_gap_is_not_a_change_but_a_change_beside_it_is(ws, cli, line):
    whole, file = recording(ws, 6), damaged(ws, line)
    found = cli("diff", f"{whole}@5", f"{file}@4", "--json").json
    assert found["outcome"] == "not-compared" and found["not_compared"]
    assert "Step 4." in cli("diff", f"{file}@3", f"{file}@4").out


def test_a_gap_is_not_the_cause_of_a_cache_break(ws, cli):
    def rewritten_on_the_damaged_line(n, body):
        if n == 2:
            body["system"] = "Fire the kiln slowly. " * 100

    file = damaged(ws, 3, change=rewritten_on_the_damaged_line, tokens=Tokens(3, 5, 0, 9000))
    breaks = [turn["cache_break"] for turn in cli("show", file, "--json").json["turns"][1:]]
    assert [each["cause"] for each in breaks] == ["unknown"] * 4
