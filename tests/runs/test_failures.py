"""Which results report a failure, and a project's own forms in `[runs] failed`."""

import json

import pytest

from shelfscope.analysis.runs.locations import open_library
from shelfscope.runs.draft import InMemory
from shelfscope.runs.failures import reads_as_failure
from shelfscope.runs.library import Scope
from shelfscope.runs.model import Call
from tests.helpers import jsonl
from tests.runs.recorded import Tape
from tests.runs.test_money import result, said, turn
from tests.runs.test_traces import span

FAILURES = [
    '{"result": "error"}',
    '{"result": "error", "order": 41}',
    '{"outcome": "failed", "reason": "too late"}',
    '{"data": {"success": false}}',
    '{"data": {"success": false, "order": 41}, "request_id": "r1"}',
    json.dumps({"statusCode": 200, "body": json.dumps({"error": "no such order"})}),
    json.dumps(json.dumps({"ok": False})),
    json.dumps({"result": json.dumps(json.dumps({"error": "no such order"}))}),
    '{"ok": false, "error": "no such order"}',
    '{"success": false}',
    '{\n  "order": 41,\n  "status": "ERROR"\n}',
    '{"refund_id": "r1", "status": "failed"}',
    '{"error": {"code": 404}}',
    '{"errors": [{"message": "bad id"}], "data": null}',
    '{"status_code": 503, "body": "try later"}',
    '{"stdout": "", "exit_code": 2}',
    "{'ok': False, 'amount': Decimal('4.50')}",
    '{"content": [{"type": "text", "text": "no"}], "isError": true}',
    '[{"type": "text", "text": "{\\"ok\\": false}"}]',
    '{"result": {"success": false}}',
    '{"output": "Error: no such order"}',
    '"Failed to refund"',
    "Failed to refund",
    "Refund failed: the card has expired",
    "Could not reach the bank.",
    "error: no such order",
    "Error fetching order 41: timeout",
    "KeyError: 'id'",
    "Traceback (most recent call last):\n  File",
    "An error occurred while running the tool. Please try again. Error: boom",
    "Error executing tool refund: boom",
    "Wall time: 1\nProcess exited with code 2\nOutput:\nfine",
    "1 validation error\n\nFix the errors and try again.",
]
SUCCESSES = [
    '{"test": "refunds", "result": "failed"}',
    '{"result": "error rates are low", "count": 1}',
    '{"data": {"success": true, "error": null}}',
    '{"data": [{"success": false}]}',
    '{"data": "Error: a novel"}',
    '{"order": 41, "data": {"success": false}}',
    json.dumps(json.dumps({"ok": True})),
    "",
    "Error handling is covered in chapter 4",
    "Error handling: a guide",
    "Error codes are listed below: E1, E2",
    "Errors: 0",
    "Failed payments are retried after a day.",
    "0 failed, 12 passed",
    "test_refund failed",
    "The refund worked. No error: all is well.",
    "Could not agree more, wrote one customer.\nAnother liked the mug.",
    '{"ok": true, "error": null}',
    '{"error": null, "order": 41}',
    '{"error": "", "errors": []}',
    '{"error": 0.03, "estimate": 4}',
    "{'error': None}",
    '{"file": "a.py", "errors": ["line 3 is too long"]}',
    '{"jobs": [{"status": "error"}], "count": 1}',
    '[{"ok": false}, {"ok": true}]',
    "{'a': 1} + {",
    "Process exited with code 0\nOutput:\nExit code: 1",
]


def call(name, **args):
    return Call(0, "c0", name, asked_at=InMemory(args))


@pytest.mark.parametrize("text", FAILURES + SUCCESSES)
def test_a_result_is_a_failure_only_if_it_reports_one(text):
    assert reads_as_failure(text, call("refund")) is (text in FAILURES)


@pytest.mark.parametrize(
    ("asked", "text", "has_failed"),
    [
        (call("read_file", path="app.log"), "Error: disk full", False),
        (call("readFile", path="notes"), "Traceback (most recent call last):\n  File", False),
        (call("get_payment"), '{"data": {"id": 4, "success": false}}', False),
        (call("get_payment"), '{"data": {"success": false, "message": "no"}}', True),
        (call("get_build"), '{"id": 4, "result": "error"}', False),
        (call("read_file", path="a.json"), '{"data": {"success": false}}', False),
        (call("get_logs"), "ERROR db is down", False),
        (call("get_logs"), '{"level": "error", "error": "db is down"}', False),
        (call("shell", command="cat last.json"), '{"ok": false}', False),
        (call("read_file", path="ci.log"), "step 1\nExit code: 1", False),
        (call("get_payment"), '{"id": 4, "status": "failed", "error": "declined"}', False),
        (call("get_payment"), '{"status": "failed", "error": "timeout"}', True),
        (call("read_file", path="app.log"), "Error: no such file: app.log", True),
        (call("read_file", path="a.json"), '{"error": "File not found"}', True),
        (call("read_file", path="a.log"), "Error executing tool read_file: boom", True),
        (call("get_logs"), '{"ok": false, "error": "sign in first"}', True),
    ],
)
def test_what_a_tool_only_read_is_not_its_own_failure(asked, text, has_failed):
    assert reads_as_failure(text, asked) is has_failed


def recording(ws, *results, tool="weigh", args=None, **exchange):
    tape = Tape(ws)
    chat = tape.chat("Go.", tools=[tool])
    for text in results:
        chat.turn("", [(tool, args or {})], **exchange).results(text)
    chat.turn("Done.", **exchange)
    return tape.path


def failed(cli, path):
    [row] = cli("runs", path, "--json").json
    return row["failed"]


def test_a_recording_is_judged_with_its_call(ws, cli):
    results = "Error: disk full", "Error: no such file"
    assert failed(cli, recording(ws, *results, tool="read_file", args={"path": "a.log"})) == 1


def test_a_host_that_flags_its_failures_is_trusted(ws, cli):
    assert failed(cli, recording(ws, "Error: printed by a script", host="claude-code")) == 0


@pytest.mark.parametrize(("error", "count"), [("no such order", 1), (None, 0)])
def test_gemini_flags_a_failure_with_an_error_that_is_not_null(ws, cli, error, count):
    asked = {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": {}}}]}
    answer = {"name": "refund", "response": {"error": error, "order": 41}}
    contents = [
        {"role": "user", "parts": [{"text": "Go."}]},
        asked,
        {"role": "user", "parts": [{"functionResponse": answer}]},
    ]
    assert failed(cli, ws.write("log.jsonl", jsonl({"contents": contents}))) == count


def test_a_span_with_no_error_status_is_judged_by_its_result(ws, cli):
    def tool_span(n, value):
        kind = {"openinference.span.kind": "TOOL", "tool.name": "refund"}
        return span(f"s{n}", n, kind | {"output.value": value})

    spans = tool_span(1, {"ok": False}), tool_span(2, {"ok": True})
    assert failed(cli, ws.write("trace.jsonl", jsonl(*spans))) == 1


def configure(ws, *patterns):
    ws.write("shelfscope.toml", f"[runs]\nfailed = {json.dumps(patterns)}\n")


def test_a_projects_forms_apply_in_show_runs_and_the_page(ws, cli):
    path = recording(ws, "DECLINED 1", "DECLINED 2", "DECLINED 3", "not DECLINED")
    configure(ws, "^DECLINED")
    assert failed(cli, path) == 3
    assert "weigh failed 3 times" in cli("show", path).out
    cli("show", path, "--html", ws / "page.html")
    assert "weigh failed 3 times" in (ws / "page.html").read_text()


def transcript(ws, text):
    lines = said(0, "Go."), turn(1, calls=[("c1", "mcp__shop__pay", {})]), result(2, "c1", text)
    return ws.write("run.jsonl", jsonl(*lines))


def test_a_cached_listing_of_a_transcript_follows_the_patterns(ws, cli):
    # Only a large file's summary is cached.
    path = transcript(ws, "DECLINED " + "x" * 300_000)
    assert failed(cli, path) == 0
    configure(ws, "^DECLINED")
    assert failed(cli, path) == 1
    configure(ws, "^REFUSED")
    assert failed(cli, path) == 0


def test_an_open_library_follows_the_patterns_and_the_file(ws):
    tape = Tape(ws)
    chat = tape.chat("Go.").turn("", [("weigh", {})])
    library, scope = open_library(), Scope(str(ws), [str(tape.path)])
    library.update(scope, to_open=1)
    configure(ws, "^DECLINED")
    assert library.update(scope, to_open=1)
    assert not library.update(scope, to_open=1)
    chat.results("DECLINED").turn("Sorry.")
    library.update(scope, to_open=1)
    assert [call.failed for call in library.open(library.runs[0]).calls] == [True]
    configure(ws, "(")
    assert library.update(scope)
    assert [problem.line for problem in library.problems] == [2]


@pytest.mark.parametrize("command", ["show", "runs"])
@pytest.mark.parametrize(
    ("pattern", "problem"), [("(", "is not a regular expression"), ("no|", "matches every result")]
)
def test_a_bad_pattern_is_an_error_at_its_line(ws, cli, command, pattern, problem):
    path = recording(ws, "fine")
    ws.write("shelfscope.toml", f"[runs]\nfailed = [\n  'good',\n  '{pattern}',\n]\n")
    done = cli(command, path)
    assert done.status == 2
    assert f"shelfscope.toml:4: pattern 2 of [runs] {problem}" in done.err
