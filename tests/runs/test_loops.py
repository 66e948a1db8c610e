"""The `repeated-failure` finding and the verdict's `loop` line, which have one detector."""

import pytest

from shelfscope.prompts.response import Tokens
from tests.runs.recorded import Tape


def shown(ws, cli, calls):
    tape = Tape(ws)
    chat = tape.chat("Go.")
    for args, has_failed in calls:
        chat.turn("", [("weigh", args)]).results("no", is_error=has_failed)
    chat.turn("Done.")
    return cli("show", tape.path, "--json").json


def order(number, has_failed=True):
    return {"order_number": number}, has_failed


@pytest.mark.parametrize(
    ("calls", "finding", "line"),
    [
        ([order(41)] * 2, "2 times with the same arguments", None),
        ([order(41)] * 3, "3 times with the same arguments", "3 times"),
        ([order(41), order(42)], None, None),
        ([order(41), order(41), order(42), order(43)], "4 times with similar", "4 times"),
        ([order(41), order(41, False), order(41)], None, None),
        ([order(41), order(42, False), order(41)], "2 times with the same", None),
        ([order(41), order(42, False), order(43), order(44, False), order(45)], None, None),
        ([({"path": f"{n % 20}.py"}, True) for n in range(21)], "2 times with the same", None),
    ],
)
def test_the_finding_and_the_verdict_count_the_same_failures(ws, cli, calls, finding, line):
    run = shown(ws, cli, calls)
    findings = [f["message"] for f in run["findings"] if f["code"] == "repeated-failure"]
    lines = [each["text"] for each in run["verdict"] if each["kind"] == "loop"]
    assert [finding in message for message in findings] == ([True] if finding else [])
    assert [line in text for text in lines] == ([True] if line else [])


def test_a_cheap_loop_keeps_its_line_among_costlier_ones(ws, cli):
    tape = Tape(ws)
    chat = tape.chat("Go.")
    for _ in range(3):
        chat.turn("", [("weigh", {})]).results("no", is_error=True)
    for n in range(8):
        chat.turn("", [("weigh", {"path": f"{n}.log"})], Tokens(200 + 20_000 * n, 10))
        chat.results(f"{n} word " * 12_000)
    chat.turn("Done.", tokens=Tokens(160_200, 10))
    verdict = cli("show", tape.path, "--json").json["verdict"]
    assert [line["kind"] for line in verdict] == ["carried"] * 4 + ["loop"]
