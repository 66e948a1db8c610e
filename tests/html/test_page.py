import json
import re

import pytest

from tests.helpers import SAMPLE
from tests.runs.recorded import Tape

SECRET = "ghp_" + "a1B2" * 9
KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\nsecondLine\n-----END RSA PRIVATE KEY-----"
HOSTILE = "</script><img src=x onerror=\"document.title='taken'\"><!-- $notice \u202e"


def data_of(file):
    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', file.read_text("utf-8"))[1]
    )


@pytest.fixture
def run(ws, home):
    tape = Tape(ws)
    chat = tape.chat("x" * 178 + f" {SECRET}", f"Notes are in {home}/notes. {HOSTILE}")
    chat.turn(HOSTILE, [("weigh", {"item": HOSTILE})]).results(f"{SECRET}\n{KEY}").turn("Done.")
    return tape.path


def test_secrets_and_the_home_folder_are_redacted_unless_that_is_declined(ws, home, cli, run):
    for command in (("show", run), ("show", f"{run}@1"), ("diff", f"{run}@0", f"{run}@1")):
        done = cli(*command, "--html", ws / "page.html")
        page = (ws / "page.html").read_text("utf-8")
        assert (done.status, done.out) == (0, "") and "Redacted 2 secrets" in page
        assert not any(text in page for text in (SECRET[:12], "secondLine", str(home), "<img"))
    cli("show", run, "--html", ws / "page.html", "--no-redact")
    page = (ws / "page.html").read_text("utf-8")
    assert SECRET in page and str(home) in page and "Nothing was redacted" in page
    assert cli("show", run, "--html", ws / "no/page.html").status == 2


def test_a_page_for_a_context_has_its_bill_and_sources(sample, cli):
    cli("context", sample, "--html", sample / "page.html")
    data = data_of(sample / "page.html")
    assert data["bill"] and any("SKILL.md" in str(s["margin"]) for s in data["sections"])


def test_a_secret_that_only_its_label_gives_away_is_redacted(ws, cli):
    tape, password = Tape(ws), "plain7words"
    tape.chat(f"Log in with password={password}").turn(f"I will use {password}.")
    cli("show", tape.path, "--html", ws / "page.html")
    page = (ws / "page.html").read_text("utf-8")
    assert password not in page and "Redacted 1 secret " in page


def test_an_argument_that_only_its_key_gives_away_is_redacted(ws, cli):
    tape = Tape(ws)
    tape.chat("Log in.").turn("", [("log_in", {"user": "ada", "password": "plain7words"})])
    cli("show", tape.path, "--html", ws / "page.html")
    assert "plain7words" not in (ws / "page.html").read_text("utf-8")
    (call,) = (step for step in data_of(ws / "page.html")["steps"] if "call" in step)
    assert [block["title"] for block in call["blocks"]] == ["user", "password"]


def test_a_finding_names_a_turn_and_no_line_of_the_recording(sample, cli):
    cli("show", sample / "runs/triage.jsonl", "--html", sample / "page.html")
    loop, cache = data_of(sample / "page.html")["findings"]
    assert loop["turn"] == 10 and loop["text"].endswith("first at turn 10")
    assert cache["turn"] == 20


def test_the_verdict_and_the_spending_are_those_of_show(sample, cli):
    file = sample / "runs/triage.jsonl"
    cli("show", file, "--html", sample / "page.html")
    data, shown = data_of(sample / "page.html"), cli("show", file, "--json").json
    assert [(x["text"], x["advice"]) for x in data["verdict"]] == [
        (x["text"], x["advice"]) for x in shown["verdict"]
    ]
    assert {x["kind"]: x["amount"] for x in data["spend"]} == {
        x["kind"]: x["cost"] for x in shown["spend"]
    }
    assert "list prices" in data["costNote"]


def test_the_command_names_the_page_and_each_damaged_line_that_it_lacks(ws, cli):
    lines = (SAMPLE / "runs/triage.jsonl").read_bytes().splitlines(keepends=True)
    lines[4] = b"xx" + lines[4][40:]
    done = cli("show", ws.write("run.jsonl", b"".join(lines)), "--html", ws / "run.html")
    assert "run.jsonl:5: warning bad-line" in done.err and "repeated-failure" not in done.err
    assert f"Wrote {ws / 'run.html'}. Redacted" in done.err
