"""`runs --by prompt` on a real agent under `record`."""

import os
import re
import sys

from shelfscope.prompts.response import Tokens, reply
from tests.analysis.versions.shop import RULES
from tests.helpers import ROOT, jsonl, process
from tests.proxy.provider import KEY, pointed_at, scripted

AGENT = """\
import datetime, json, os, pathlib, sys, urllib.request
import jinja2

RULES = pathlib.Path("rules.j2")
TOOLS = [{"name": "issue_refund", "description": "Refund an order.", "input_schema": {}}]


def ask(system, messages):
    body = dict(model="claude-sonnet-4-5", max_tokens=99, system=system, tools=TOOLS)
    data = json.dumps(body | dict(messages=messages)).encode()
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    return json.load(urllib.request.urlopen(url, data))["content"]


for number, word in enumerate(sys.argv[1:]):
    if word.isdigit():
        RULES.write_text(RULES.read_text().replace("30", word))
        continue
    values = dict(now=datetime.datetime.now(), name=word, vip=number % 2, orders=range(number))
    system = jinja2.Template(RULES.read_text()).render(values)
    messages = [dict(role="user", content=f"I am {word}, and my mug broke.")]
    (call,) = ask(system, messages)
    result = dict(type="tool_result", tool_use_id=call["id"], is_error=call["input"]["late"])
    messages += [dict(role="assistant", content=[call]), dict(role="user", content=[result])]
    ask(system, messages)
"""


def refund(received):
    if received.request.blocks[-1].role == "tool":
        return reply("Goodbye.", (), Tokens(60, 5))
    is_late = "30 days" in received.body["system"]
    return reply("", [("issue_refund", {"late": is_late})], Tokens(40, 9))


def test_a_server_and_separate_processes_share_their_versions(ws, cli):
    ws.write("agent.py", AGENT)
    ws.write("rules.j2", RULES)
    server = ["Bo", "chidi", "Dana", "Emre", "14", "Fay", "Gus", "hana", "Ivo"]
    with scripted(refund) as url:
        env = {**os.environ, **pointed_at(url), "ANTHROPIC_API_KEY": KEY}
        for words in (["Ada"], server, ["Jo"]):
            done = process("record", "--", sys.executable, "agent.py", *words, cwd=ws, env=env)
            assert done.status == 0, done.err
    first, second = cli("runs", ws, "--by", "prompt", "--json").json
    assert [(row["runs"], row["failed"]) for row in (first, second)] == [(5, 5), (5, 0)]
    assert second["change"] == (
        'rules.j2:7 "Refund a damaged order within 30 days." → '
        '"Refund a damaged order within 14 days."'
    )
    printed = " ".join(cli("runs", ws, "--by", "prompt").out.split())
    assert "Since rules.j2:7 changed, issue_refund failed in 0 of 5 runs, from 5 of 5." in printed


def test_the_example_in_the_docs_and_other_widths(ws, cli, monkeypatch):
    ws.write("agent.py", AGENT)
    ws.write("rules.j2", RULES)
    fails = iter([True] * 9 + [False] * 31 + [True] + [False] * 36)

    def answer(received):
        if received.request.blocks[-1].role == "tool":
            # With 1,100 tokens a run would cost $0.00735, which Python's releases round apart.
            return reply("Goodbye.", (), Tokens(1101, 40))
        return reply("", [("issue_refund", {"late": next(fails)})], Tokens(1000, 30))

    names = [f"{name}{number}" for number in range(25) for name in ("Ada", "bo", "Chidi")]
    with scripted(answer) as url:
        env = {**os.environ, **pointed_at(url), "ANTHROPIC_API_KEY": KEY}
        for words in (names[:40], ["14", *names[40:]], ["Dana", "Emre"]):
            if "Dana" in words:
                ws.write("agent.py", AGENT.replace("an order.", "a paid order."))
            done = process("record", "--", sys.executable, "agent.py", *words, cwd=ws, env=env)
            assert done.status == 0, done.err
    monkeypatch.chdir(ws)
    printed = {}
    for width in (80, 140):
        monkeypatch.setenv("COLUMNS", str(width))
        printed[width] = cli("runs", "--by", "prompt").out
        assert max(map(len, printed[width].splitlines())) <= width
    assert printed[80].split() == printed[140].split()
    page = (ROOT / "docs/prompt-versions.md").read_text("utf-8")
    shown = page.split("$ shelfscope runs --by prompt\n")[1].split("```")[0]
    date = re.compile(r"\w{3} +\d+ \d\d:\d\d")
    shown = shown.replace("python agent.py", f"{os.path.basename(sys.executable)} agent.py")
    assert date.sub("", printed[80]).split() == date.sub("", shown).split()


def test_a_log_is_divided_and_a_transcript_has_no_prompt(ws, cli, monkeypatch):
    monkeypatch.chdir(ws)

    def request(name, days):
        system = f"You help {name} at a pottery shop.\nRefund a damaged order within {days} days."
        messages = [{"role": "user", "content": f"I am {name}."}]
        return {"model": "m1", "max_tokens": 9, "system": system, "messages": messages}

    log = ws.write("log.jsonl", jsonl(request("Ada", 30), request("Bo", 30), request("Fay", 14)))
    said = {"type": "user", "uuid": "u", "sessionId": "s", "cwd": str(ws)}
    answer = {"id": "m", "role": "assistant", "content": [{"type": "text", "text": "Hello."}]}
    transcript = ws.write(
        "s.jsonl",
        jsonl(
            said | {"message": {"role": "user", "content": "Hi"}},
            said | {"type": "assistant", "uuid": "a", "parentUuid": "u", "message": answer},
        ),
    )
    rows = cli("runs", log, transcript, "--by", "prompt", "--json").json
    assert [(row["key"], row["runs"]) for row in rows] == [
        ("log.jsonl v1", 2),
        ("log.jsonl v2", 1),
        ("(prompt not recorded)", 1),
    ]
