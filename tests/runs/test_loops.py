"""The `repeated-failure` finding and the verdict's `loop` line, which have one detector."""

from collections import Counter
from types import SimpleNamespace

import pytest

from shelfscope.cli.recording_summary import summary_lines
from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import Answerer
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


def loop_lines(ws, cli, tool, steps, is_error=False):
    """Each step is a call's arguments and result. The last call has no result if that is None."""
    tape = Tape(ws)
    chat = tape.chat("Go.", tools=[tool])
    for args, text in steps:
        chat.turn("", [(tool, args)])
        if text is not None:
            chat.results(text, is_error=is_error)
    if steps[-1][1] is not None:
        chat.turn("Done.")
    verdict = cli("show", tape.path, "--json").json["verdict"]
    return [line["text"] for line in verdict if line["kind"] == "loop"]


@pytest.mark.parametrize(
    ("key", "relative", "absolute"),
    [
        ("command", "pytest tests/test_a.py", "pytest /srv/work/the-shop/tests/test_a.py"),
        ("command", "npm test", "cd /srv/work/the-shop && npm test"),
        ("command", "./build.sh", "/srv/work/the-shop/build.sh"),
        ("path", "src/a.py", "/srv/work/the-shop/src/a.py"),
    ],
)
def test_an_absolute_path_does_not_end_a_series_of_failures(ws, cli, key, relative, absolute):
    targets = [relative] * 3 + [absolute] * 2 + [relative] * 2
    [line] = loop_lines(ws, cli, "act", [({key: t}, "no") for t in targets], is_error=True)
    assert "failed 7 times" in line


NOTES = "Note 3: Parcels leave on weekdays. Note 8: Gift cards do not expire."


def test_other_arguments_with_the_same_result_are_a_loop(ws, cli):
    steps = [({"query": f"returns {n}"}, NOTES if n < 9 else None) for n in range(10)]
    assert loop_lines(ws, cli, "search_notes", steps) == [
        "search_notes was called 10 times in a row with other arguments, and gave the same result "
        "9 times, turns 0 to 9; the run ended with no answer"
    ]


@pytest.mark.parametrize(
    ("tool", "key", "results", "is_loop"),
    [
        ("search", "query", ["[]"] * 4, True),
        ("kb", "query", ["No results."] * 4, True),
        ("get_page", "page", [NOTES] * 4, True),
        ("search", "query", [NOTES] * 3, False),
        ("search", "query", [f"Note {n}" for n in range(10)], False),
        ("write_file", "path", ["ok"] * 10, False),
        ("write_file", "path", [NOTES] * 10, False),
        ("remember", "fact", ["The fact was saved, and will be there in later chats."] * 9, False),
        ("check_stock", "item", ["in stock"] * 10, False),
        ("bash", "command", [NOTES] * 10, False),
    ],
)
def test_equal_results_are_a_loop_only_if_news_was_expected(ws, cli, tool, key, results, is_loop):
    steps = [({key: f"thing {n}"}, text) for n, text in enumerate(results)]
    assert len(loop_lines(ws, cli, tool, steps)) == is_loop


def test_equal_failures_with_unlike_arguments_are_a_loop(ws, cli):
    varied = [({"query": word}, "no") for word in ("refund", "lamp", "window", "days")]
    [line] = loop_lines(ws, cli, "search", varied, is_error=True)
    assert "failed with the same result 4 times" in line


def test_like_failures_are_not_counted_again_as_equal_results(ws, cli):
    alike = [({"order_number": n}, "no") for n in range(41, 46)]
    assert loop_lines(ws, cli, "weigh", alike, is_error=True) == [
        "weigh failed 5 times, turns 0 to 4"
    ]


def test_calls_made_together_or_for_new_questions_are_no_loop(ws, cli):
    tape = Tape(ws)
    chat = tape.chat("Go.", tools=["search"])
    chat.turn("", [("search", {"query": f"{n}"}) for n in range(6)]).results(*[NOTES] * 6)
    for n in range(6):
        chat.turn("Nothing.").say(f"And {n}?")
        chat.turn("", [("search", {"query": f"other {n}"})]).results(NOTES)
    chat.turn("Done.")
    verdict = cli("show", tape.path, "--json").json["verdict"]
    assert "loop" not in [line["kind"] for line in verdict]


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
    assert [line["kind"] for line in verdict] == ["loop", "never-cached", *["carried"] * 3]


def problem_lines(ws, cli, steps):
    """Each step is a message from the user, or a call's tool, arguments and result."""
    chat = (tape := Tape(ws)).chat("Go.")
    for step in steps:
        if isinstance(step, str):
            chat.turn("That is all.").say(step)
        else:
            chat.turn("", [step[:2]]).results(step[2])
    chat.turn("Done.")
    verdict = cli("show", tape.path, "--json").json["verdict"]
    return [line["text"] for line in verdict if line["kind"] in ("loop", "error")]


READ, LIST = ("read", {"path": "a.md"}, NOTES), ("list", {}, "a.md")
PAUSE = ("sleep", {}, "ok")


def job(state, **args):
    return "job", args, f'{{"job": "the nightly export of all orders", "state": "{state}"}}'


@pytest.mark.parametrize(
    ("steps", "line"),
    [
        ([READ, LIST] * 3, "read of a.md and list ran in turn 3 times, unchanged, turns 0 to 5"),
        ([READ, LIST] * 6, "in turn 6 times"),
        ([READ, LIST, PAUSE] * 3, "read of a.md, list and sleep ran in turn 3 times"),
        ([READ, LIST] * 2, None),
        ([s for n in range(4) for s in (PAUSE, ("read", {}, f"page {n}"))], None),
        ([PAUSE, ("look", {}, "[image]")] * 4, None),
        ([READ] * 8, "read of a.md ran 8 times, unchanged"),
        ([READ, "And now?", READ, "And later?", READ], None),
        ([s for n in range(3) for s in (f"Order {n}?", ("find", {}, "Error: down"))], "3 of 3"),
        ([job("pending")] * 8 + [job("done")], None),
        ([job("at 0%")] * 4 + [job("done")], None),
        ([job("pending"), PAUSE] * 4 + [job("done")], None),
        ([job("pending")] * 4 + [PAUSE, job("done")], None),
        ([job("pending", wait=n) for n in range(5)] + [job("done", wait=5)], None),
        ([job("pending")] * 4, "job ran 4 times, unchanged"),
        ([READ] * 3 + [LIST, ("read", READ[1], "New.")], "ran 3 times"),
        ([("clock", {}, f'{{"timestamp": {n}}}') for n in range(5)], None),
        ([("ping", {"n": n}, f'{{"up": 1, "request_id": "{n:036}"}}') for n in range(5)], None),
        ([("next", {}, f'{{"order_id": {n}}}') for n in range(5)], None),
    ],
)
def test_repeats_are_a_loop_only_if_they_lead_nowhere(ws, cli, steps, line):
    assert [line in text for text in problem_lines(ws, cli, steps)] == ([True] if line else [])


@pytest.mark.parametrize("is_varied", [False, True])
@pytest.mark.parametrize(
    "form", ['{"hits": [], "request_id": "r-N"}', "{'hits': [], 'tookMs': N}", "0 hits (took N ms)"]
)
def test_an_id_or_a_timing_does_not_make_a_result_new(ws, cli, form, is_varied):
    results = [form.replace("N", str(7**n)) for n in range(5)]
    steps = [("search", {"query": f"q{n * is_varied}"}, text) for n, text in enumerate(results)]
    [line] = problem_lines(ws, cli, steps)
    assert "5 times" in line


FAILING = [(name, {"path": f"{n}.md"}, f"Error: {n}") for n, name in enumerate("aabcd")]


def test_many_failed_calls_get_a_line(ws, cli):
    assert problem_lines(ws, cli, [*FAILING, LIST]) == [
        "5 of 6 calls failed: a ×2, b, c, and 1 more"
    ]


@pytest.mark.parametrize(("failed", "others"), [(2, 0), (3, 7)])
def test_a_few_failed_calls_get_no_line(ws, cli, failed, others):
    working = [("read", {"path": f"{n}"}, f"{n}") for n in range(others)]
    assert problem_lines(ws, cli, [*FAILING[:failed], *working]) == []


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([READ, LIST], "; no findings\n"),
        ([READ] * 3, "; 1 loop\n  loop: read of a.md ran 3 times, unchanged, turns 0 to 2\n"),
        ([*FAILING, LIST], "; 5 of 6 calls failed\n"),
    ],
)
def test_the_summary_of_a_recording_tells_of_loops_and_failures(ws, steps, said):
    described = {"description": "Works on notes.", "input_schema": {"type": "object"}}
    tools = [{"name": name, **described} for name in sorted({step[0] for step in steps})]
    chat = (tape := Tape(ws)).chat("Go.", tools=tools)
    for tool, args, text in steps:
        chat.turn("", [(tool, args)]).results(text)
    chat.turn("Done.")
    save = SimpleNamespace(writer=tape.writer, unanswered=Counter(), skipped=Counter())
    assert said in "\n".join(summary_lines(save, [], Answerer.PROVIDER, Prices()))
