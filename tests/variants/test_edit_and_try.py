import json
import subprocess
import sys
import time

import pytest

from shelfscope.analysis.edits.remember_sources import RememberSources
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.response import Tokens, reply
from shelfscope.sources.file_cache import FileCache
from tests.runs.recorded import Tape

GUILTY = "If an order is damaged, close it out straight away."
FIXED = "If an order is damaged, send the customer a replacement."
RULES = f"You answer for a shop that sells mugs.\n{GUILTY}\nNever promise a delivery date.\n"
TONE = "Write short and friendly sentences.\nSign every answer with the name of the shop.\n"
AGENT = """\
import json, os, urllib.request

TOOLS = [
    {"name": "cancel_order", "description": "Cancel an order that has not shipped."},
    {"name": "create_replacement", "description": "Send the same goods again, free."},
]
body = {
    "model": "claude-sonnet-4-5",
    "max_tokens": 200,
    "system": open("rules.md").read() + open("tone.md").read(),
    "tools": [tool | {"input_schema": {"type": "object"}} for tool in TOOLS],
    "messages": [{"role": "user", "content": "Broken!"}],
    "a_new_setting": {"kept": True},
}
url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
urllib.request.urlopen(url, json.dumps(body).encode()).read()
"""


def model(received):
    is_told = GUILTY in received.request.blocks[0].text
    can_cancel = any(tool.name == "cancel_order" for tool in received.request.tools)
    name = "cancel_order" if is_told and can_cancel else "create_replacement"
    return reply("", [(name, {"order": 41})], Tokens(200, 20))


class Shop:
    """A recorded run of a small agent, and the requests that the provider has had since."""

    def __init__(self, folder, cli, seen):
        self.folder, self.cli, self.seen = folder, cli, seen
        self.recorded = self.run_agent()
        tape, host_env = Tape(folder), HostEnvironment(str(folder), FileCache())
        # The tape adds a second, and a run that starts in the future would come after its trials.
        tape.clock = time.time() * 1000 - 999
        with tape.writer, RememberSources(tape.writer, host_env, ["python", "agent.py"]):
            tape.add(self.recorded, reply("", [("cancel_order", {"order": 41})], Tokens(200, 20)))

    def run_agent(self):
        """The request that the agent sends with today's files."""
        subprocess.run([sys.executable, "agent.py"], cwd=self.folder, check=True)
        return self.seen.pop().body

    def edit(self, file, old, new):
        path = self.folder / file
        path.write_text(path.read_text().replace(old, new))

    def again(self, *flags, samples=2):
        return self.cli("try", "--again", "run.jsonl@0", "--samples", samples, *flags)


@pytest.fixture
def shop(tmp_path, monkeypatch, cli, provider):
    folder = tmp_path / "shop"
    folder.mkdir()
    for name, text in {"rules.md": RULES, "tone.md": TONE, "agent.py": AGENT}.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return Shop(folder, cli, provider(model))


def picks(result):
    return [(pick["name"], pick["count"]) for pick in result["picks"]]


def test_edits_send_what_the_agent_would_now_send(shop):
    shop.edit("rules.md", GUILTY, FIXED)
    shop.edit("tone.md", "sentences.\n", "sentences.\nSay sorry when something went wrong.\n")
    done = shop.again("--with-edits", "--expect", "create_replacement", "--never", "cancel_order")
    assert done.status == 0, done.err
    truth = shop.run_agent()
    assert [each.body for each in shop.seen] == [truth] * 2 + [shop.recorded] * 2
    words = " ".join(done.out.split())
    assert f"rules.md:2 │ - {GUILTY} rules.md:2 │ + {FIXED}" in words
    assert "after tone.md:1 │ + Say sorry" in words
    assert "before 2/2 │ → cancel_order" in words and "after 2/2 │ → create_replacement" in words
    assert "create_replacement 2/2 (34% to 100%)" in words and "4 times" in done.err


def test_json_has_both_trials_and_an_edit_to_logic_is_listed(shop):
    shop.edit("rules.md", GUILTY, FIXED)
    shop.edit("agent.py", '"max_tokens": 200', '"max_tokens": 100 * 3')
    done = shop.again("--with-edits", "--json", "--expect", "cancel_order")
    result = json.loads(done.out)
    assert done.status == 1 and picks(result) == [("create_replacement", 2)]
    assert picks(result["before"]) == [("cancel_order", 2)]
    edits = [(e["file"], e["line"], e["applied"], bool(e["reason"])) for e in result["edits"]]
    assert sorted(edits) == [("agent.py", 9, False, True), ("rules.md", 2, True, False)]
    assert "Not applied: agent.py:9" in done.err and "shelfscope record --fork" in done.err


def test_with_no_edit_that_applies_nothing_is_sent_and_no_key_is_needed(shop, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    done = shop.again("--with-edits")
    assert done.status == 1 and "no edit was found" in done.err
    shop.edit("agent.py", '"max_tokens": 200', '"max_tokens": 100 * 3')
    done = shop.again("--with-edits", "--json")
    assert done.status == 1 and not shop.seen
    assert [edit["applied"] for edit in json.loads(done.out)["edits"]] == [False]


def test_plain_again_sends_the_old_request_afresh_and_says_that_sources_changed(shop):
    assert "have changed" not in shop.again().err
    shop.edit("rules.md", GUILTY, FIXED)
    done = shop.again()
    assert "have changed since this turn: rules.md" in done.err and "--with-edits" in done.err
    assert [each.body for each in shop.seen] == [shop.recorded] * 4


def test_without_counts_lines_as_the_run_shows_them(shop):
    shop.edit("rules.md", "You answer", "A new first line moves all the others down.\nYou answer")
    first, _, third = RULES.splitlines(keepends=True)
    for names, system in [
        (["rules.md:2"], first + third + TONE),
        (["./rules.md:2-3", "tone.md"], first),
        ([str(shop.folder / "rules.md")], TONE),
    ]:
        shop.seen.clear()
        result = json.loads(shop.again("--json", *(f"--without={n}" for n in names)).out)
        assert shop.seen[0].body == shop.recorded | {"system": system}
        assert picks(result) == [("create_replacement", 2)] and "edits" not in result


def test_without_a_tool_or_its_description_and_on_another_model(shop):
    done = shop.again("--without", "tool:cancel_order", "--without", "agent.py:5", samples=1)
    left = {"name": "create_replacement", "input_schema": {"type": "object"}}
    assert shop.seen[0].body == shop.recorded | {"tools": [left]}
    assert "tool:cancel_order │ -" in done.out
    shop.again("--without", "rules.md", "--model", "gemini:g", samples=1)
    assert shop.seen[2].path.endswith("/g:generateContent")
    assert [each.request.blocks[0].text for each in shop.seen[2:]] == [TONE, RULES + TONE]


def test_without_goes_with_edits(shop):
    added = "Thank the customer for writing to us.\n"
    shop.edit("rules.md", "mugs.\n", f"mugs.\n{added}")
    shop.edit("tone.md", "short and", "long and")
    first, _, third = RULES.splitlines(keepends=True)
    tone = TONE.replace("short and", "long and")
    for name, system in [
        ("rules.md:2", first + added + third + tone),
        ("tone.md:1", first + added + f"{GUILTY}\n" + third + TONE.partition("\n")[2]),
        ("rules.md", tone),
    ]:
        shop.seen.clear()
        shop.again("--with-edits", "--without", name, samples=1)
        assert shop.seen[0].body["system"] == system


def test_a_name_that_is_not_in_the_turn_is_refused_with_near_ones(shop):
    for name, hint in [
        ("rule.md", "rules.md"),
        ("rules.md:9", "rules.md:3"),
        ("rules.md:3-1", "ends before it starts"),
        ("tool:cancel", "tool:cancel_order"),
        ("cancel_order", "tool:cancel_order"),
    ]:
        done = shop.again("--without", "tone.md", "--without", name)
        assert done.status == 1 and hint in done.err and not shop.seen


def test_one_cap_covers_both_requests_and_stopping_in_the_second_fails(shop):
    done = shop.again("--without", "rules.md:2", "--json", "--max-tokens", 1800, samples=5)
    result = json.loads(done.out)
    assert done.status == 1 and result["error"] and result["samples"] == 5
    assert len(shop.seen) == 5 + result["before"]["samples"] < 10
