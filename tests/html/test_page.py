import json
import re
import shutil
import subprocess

import pytest

from tests.hosts.real import isolated
from tests.runs.recorded import Tape

CHROMIUM = shutil.which("chromium")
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
    assert data["bill"] and any("SKILL.md" in m for s in data["sections"] for m in s["margin"])


def rendered(file, tmp_path):
    flags = "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/browser"
    command = isolated(CHROMIUM, *flags, "--enable-logging=stderr", "--dump-dom", file.as_uri())
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env={"PATH": "/usr/bin:/bin"}
    )
    assert "CONSOLE" not in done.stderr
    return done.stdout.partition('<script id="data"')[0]


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_in_a_browser_it_draws_the_run_and_all_text_stays_text(sample, cli, run, tmp_path):
    page = sample / "page.html"
    cli("show", sample / "runs/triage.jsonl", "--html", page)
    shown = rendered(page, tmp_path)
    for text in ("The cache broke at turn 20", "<svg", "agent/agent.py:22", "sub-agent", "turn 29"):
        assert text in shown
    cli("show", run, "--html", page)
    shown = rendered(page, tmp_path)
    assert "&lt;img src=x" in shown and "<img" not in shown and "\u202e" not in shown


def test_a_secret_that_only_its_label_gives_away_is_redacted(ws, cli):
    tape, password = Tape(ws), "plain7words"
    tape.chat(f"Log in with password={password}").turn(f"I will use {password}.")
    cli("show", tape.path, "--html", ws / "page.html")
    page = (ws / "page.html").read_text("utf-8")
    assert password not in page and "Redacted 1 secret " in page


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_in_a_browser_a_later_prompt_is_put_together_from_its_changes(ws, cli, tmp_path):
    tape, page = Tape(ws), ws / "page.html"
    chat, rules = tape.chat("Go."), [f"Rule {n}." for n in range(20)]
    for n in range(3):
        lines = [*rules[:10], f"It is minute {n}.", *rules[10:]]
        chat.body["system"] = "\n".join(lines)
        chat.turn("", [("weigh", {"path": f"{n}.txt"})]).results("1 g")
    cli("show", tape.path, "--html", page)
    # The page's policy would stop the script that goes to the last turn.
    text = re.sub("<meta http-equiv[^>]*>", "", page.read_text("utf-8"))
    page.write_text(text.replace("</body>", "<script>selectTurn(2)</script></body>"), "utf-8")
    prompt = rendered(page, tmp_path).partition("Prompt at turn 2")[2]
    assert re.findall(r"Rule \d+\.|It is minute \d\.", prompt) == lines
    assert re.findall(r"result of weigh (\d)", prompt) == ["0", "1"]
