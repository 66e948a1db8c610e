"""The shipped Agent Skill: it installs as the docs say, and its commands and JSON keys are real."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from shelfscope.prompts.response import Tokens, reply
from tests.helpers import ROOT, Done
from tests.proxy.provider import KEY, scripted

SKILL = (ROOT / "skills/shelfscope/SKILL.md").read_text("utf-8")
INSTALL_PAGE = (ROOT / "docs/skill.md").read_text("utf-8")
BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
INSTALL_FOR_CLAUDE, INSTALL_FOR_OTHERS = (text for _, text in BLOCK.findall(INSTALL_PAGE))
INSTALLS = {
    "claude-code": INSTALL_FOR_CLAUDE,
    "codex": INSTALL_FOR_OTHERS,
    "gemini-cli": INSTALL_FOR_OTHERS,
    "opencode": INSTALL_FOR_OTHERS,
}
BAD_RULE = "Cancel any order that arrives in pieces."
GOOD_RULE = "Send new goods for any order that arrives in pieces."
RULES = f"You answer the customers of a pottery.\n{BAD_RULE}\nKeep each answer under fifty words.\n"
AGENT = """
import json
import os
import urllib.request
from pathlib import Path

NAMES = ["lookup_order", "cancel_order", "create_replacement"]


def run(question):
    messages = [{"role": "user", "content": question}]
    while True:
        body = {
            "model": "claude-sonnet-4-5",
            "max_tokens": 200,
            "system": Path("rules.md").read_text(),
            "tools": [{"name": name, "input_schema": {"type": "object"}} for name in NAMES],
            "messages": messages,
        }
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as response:
            content = json.load(response)["content"]
        call = content[-1]
        if call["type"] != "tool_use":
            return
        with open("../tools.log", "a") as log:
            print(call["name"], file=log)
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}
        messages.append({"role": "assistant", "content": content})
        messages.append({"role": "user", "content": [result]})


if __name__ == "__main__":
    run("My mug arrived broken")
"""


def install(command, home):
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    subprocess.run(["sh", "-ec", command], cwd=ROOT, env=environment, check=True)


@pytest.mark.parametrize("host", INSTALLS)
@pytest.mark.parametrize("where", ["home", "ws"])
def test_the_installed_skill_is_listed_and_passes_a_strict_check(cli, ws, request, host, where):
    for _ in range(2):
        install(INSTALLS[host], request.getfixturevalue(where))
    checked = cli("check", ws, "--host", host, "--strict", "--json")
    assert checked.status == 0, checked
    entries = cli("context", ws, "--host", host, "--json").json["entries"]
    (status,) = [entry["status"] for entry in entries if entry["name"] == "shelfscope"]
    assert status == ("name only" if host == "codex" else "whole")


@pytest.mark.parametrize("host", INSTALLS)
def test_both_copies_together_pass_a_strict_check(cli, ws, home, host):
    install(INSTALL_FOR_CLAUDE + INSTALL_FOR_OTHERS, home)
    checked = cli("check", ws, "--host", host, "--strict")
    assert checked.status == 0, checked


def answer(received):
    """Looks the order up, and then cancels it only if the prompt has the bad rule."""
    second = "cancel_order" if BAD_RULE in json.dumps(received.body) else "create_replacement"
    names = [["lookup_order"], [second], []][len(received.body["messages"]) // 2]
    return reply("Fine.", [(name, {"order": 41}) for name in names], Tokens(100, 5))


def values_at(value, key):
    """All the values of a key such as `turns[].calls[].name`. A missing one raises KeyError."""
    values = [value]
    for step in re.findall(r"\[\]|\w+", key):
        if step == "[]":
            values = [item for each in values for item in each]
        else:
            values = [each[step] for each in values]
    return values


def keys_in(prose):
    """The JSON keys that some prose names, which are its lower-case words in backticks."""
    quoted = re.findall(r"`([^`]+)`", prose)
    return [text for text in quoted if re.fullmatch(r"[a-z_.\[\]]+", text)]


class Reader:
    """Follows the skill as a coding agent would, and checks its table of what each command does."""

    def __init__(self, ws, requests):
        self.ws = ws
        self.requests = requests
        self.tools_log = ws.path.parent / "tools.log"
        self.tools_log.touch()
        self.run_id = "RUN"

    def follow(self, number):
        """Do all of one numbered step. Returns the JSON that its commands printed."""
        (step,) = re.findall(rf"^## {number}\. (.*?)(?=^## |\Z)", SKILL, re.DOTALL | re.MULTILINE)
        pieces = BLOCK.split(step)
        printed = []
        for before, language, text, after in zip(
            pieces[::3], pieces[1::3], pieces[2::3], pieces[3::3], strict=False
        ):
            if language == "toml":
                self.ws.config(text)
            elif language == "python":
                self.ws.write(text.splitlines()[0].removeprefix("# "), text)
            else:
                asks_first = "(ask first" in step.splitlines()[0] + before
                for command in text.splitlines():
                    done = self.run_and_watch(command, asks_first)
                    if "--json" in command:
                        printed.append(done.json)
                        self.read(command, done.json, after)
        return printed

    def read(self, command, printed, prose):
        """Check that the JSON has each key which the prose after its command names."""
        for key in keys_in(prose):
            assert values_at(printed, key), (command, key)
        if command.startswith("shelfscope runs"):
            (self.run_id,) = values_at(printed, "[].run")

    def run_and_watch(self, command, asks_first):
        """Run a command, and check whether it reaches the provider and whether it runs tools."""
        sent, acted = len(self.requests), self.tools_log.read_text()
        done = self.run(command)
        assert done.status == 0, (command, done)
        spends, acts = len(self.requests) > sent, self.tools_log.read_text() != acted
        assert asks_first or not (spends or acts), command
        assert acts == command.startswith(("shelfscope record", "pytest")), command
        assert spends == bool(re.search(r"record\b|try\b", command)), command
        return done

    def run(self, command):
        program, *arguments = shlex.split(command.replace("RUN", self.run_id))
        ended = subprocess.run(
            [sys.executable, "-m", program, *arguments],
            cwd=self.ws,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        return Done(ended.returncode, ended.stdout, ended.stderr)


@pytest.fixture
def reader(ws, tmp_path, monkeypatch):
    ws.write("rules.md", RULES)
    ws.write("agent.py", AGENT)
    (tmp_path / "bin/python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (tmp_path / "bin/python").chmod(0o755)
    requests = []
    with scripted(answer, requests) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield Reader(ws, requests)


def test_the_skill_leads_from_a_bad_run_to_a_fix_that_is_kept(reader, ws):
    assert re.findall(r"^## (\d)\.", SKILL, re.MULTILINE) == list("123456")
    reader.follow(1)
    _, run, turn = reader.follow(2)
    assert values_at(run, "turns[].calls[].name") == ["lookup_order", "cancel_order"]
    assert str(ws / "rules.md") in values_at(turn, "parts[].source")

    search, without = reader.follow(3)
    assert search["outcome"] == "found"
    assert [(cause["line"], cause["text"]) for cause in search["causes"]] == [(2, BAD_RULE)]
    assert values_at(without, "picks[].name") == ["create_replacement"]

    ws.edit("rules.md", BAD_RULE, GOOD_RULE)
    (tried,) = reader.follow(4)
    assert values_at(tried, "checks[].passed") == values_at(tried, "edits[].applied") == [True]
    assert values_at(tried, "before.picks[].name") == ["cancel_order"]

    (difference,) = reader.follow(5)
    assert difference["parting"]["turn"] == 1
    assert "create_replacement" in difference["parting"]["new"]

    reader.follow(6)
    assert list((ws / "recordings").rglob("test_a_damaged_order_is_replaced.*"))

    ws.edit("rules.md", GOOD_RULE, BAD_RULE)
    assert reader.run("shelfscope check --try").status == 1
    replayed = reader.run("pytest test_damaged.py")
    assert replayed.status == 1 and "rules.md:2" in replayed.out
