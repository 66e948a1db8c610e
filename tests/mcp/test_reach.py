"""Servers of each generation and transport, and servers that misbehave."""

import asyncio
import contextlib
import json
import os
import shutil
import sqlite3
import sys
import threading
from pathlib import Path
from uuid import uuid4

import pytest
from mcp.client import Client
from mcp.client.stdio import StdioServerParameters

from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.calls.stored_runs import RunsInStore
from shelfscope.mcp.connections import Connections
from shelfscope.mcp.server_log import MAX_LINES
from shelfscope.sources.assemble import assemble
from tests.helpers import SHELFSCOPE, WIRE_SERVER
from tests.mcp.web_server import serving


@contextlib.asynccontextmanager
async def calling(ws, for_a_model=False, **options):
    snapshot, run = ws.load(), uuid4()
    async with contextlib.aclosing(Connections(revives=for_a_model, **options)) as connections:
        await connections.connect(*snapshot.plan.servers.values())
        snapshot = assemble(snapshot.workspace, snapshot.options, connections.live())
        with contextlib.closing(Store()) as store:
            pipeline = Pipeline(store, connections, "test", for_a_model)
            yield (lambda line, **more: pipeline.call(snapshot, run, line, **more)), connections


async def until(test):
    async with asyncio.timeout(30):
        while not test():
            await asyncio.sleep(0.01)


def declare(ws, url):
    ws.config(f'[[mcp]]\nlabel = "t"\nurl = "{url}"')


def test_a_server_that_dies_of_discovery_is_reached_and_a_hosts_spelling_is_taken(ws, cli):
    ws.server("old")
    assert cli("call", "mcp__t__act", ws, "--connect", "--json").json["outcome"] == "granted"
    assert len(ws.acts) == 1


def test_the_older_sse_transport_is_found_by_itself(ws, cli):
    with serving() as server:
        declare(ws, f"{server.url}/sse")
        (row,) = cli("servers", ws, "--connect", "--json").json
    assert (row["transport"], row["tools"], row["prompts"]) == ("sse", ["act"], [{"name": "greet"}])


@pytest.mark.parametrize(("kind", "path", "said"), [("locked", "/mcp", "401"), ("", "/no", "405")])
def test_an_http_refusal_is_named(ws, cli, kind, path, said):
    with serving(kind) as server:
        declare(ws, server.url + path)
        done = cli("servers", ws, "--connect")
    assert (done.status, f"HTTP {said}" in done.err) == (1, True)


def test_oauth_signs_in_once_and_keeps_its_tokens_private(ws, home, cli, monkeypatch):
    from urllib.request import urlopen

    monkeypatch.setattr("webbrowser.open", lambda url: urlopen(url).close())
    with serving("oauth") as server:
        declare(ws, f"{server.url}/mcp")
        runs = [cli("call", "t_act", ws, "--connect") for _ in range(2)]
    assert ([done.status for done in runs], server.sign_ins, server.acts) == ([0, 0], 1, 2)
    (tokens,) = home.path.rglob("oauth.sqlite3")
    assert tokens.stat().st_mode & 0o077 == 0


async def test_over_http_nothing_acts_twice_or_is_called_failed(ws):
    with serving() as server:
        declare(ws, f"{server.url}/mcp")
        async with calling(ws) as (call, _):
            large = await call('t_act {"size": 3000000}')
            assert len(large.answer["content"][0]["text"]) == 3_000_000
            for status in (202, 303, 307):
                assert (await call(f't_act {{"status": {status}}}')).outcome == "unknown"
            server.session += 1
            assert (await call("t_act")).error is None
        assert server.acts == 5


async def test_answers_that_are_hard_to_read_come_back_at_once(ws):
    ws.server("flood")
    async with calling(ws) as (call, connections):

        async def answered(raw):
            return await call("t_act " + json.dumps({"raw": raw}))

        halved = await answered('{"content": [{"type": "text", "text": "a\\ud83d"}]}')
        assert halved.answer["content"][0]["text"] == "a\ufffd"
        for raw in ("null", '{"a": ' + "[" * 300 + "]" * 300 + "}"):
            assert "cannot be read" in (await answered(raw)).error.subject
        await until(lambda: len(connections.servers["t"].log.lines) == MAX_LINES)


def test_a_line_that_never_ends_is_refused_at_the_limit(ws, cli):
    ws.server("endless")
    assert "over the limit of 64 MiB" in cli("servers", ws, "--connect").err


async def test_a_result_is_held_against_its_schema_and_its_image_is_saved(ws):
    ws.server()
    async with calling(ws) as (call, _):
        misfit, saved = (await call("t_rich_result")).remarks
        assert "'kiln' is a required" in misfit
        assert Path(saved.partition(" as ")[2]).read_bytes() == b"\0\0\0"
        assert (await call('t_fail {"n": "x"}')).outcome == "refused"
        assert (await call('t_fail {"n": "x"}', unchecked=True)).outcome == "granted"


async def test_for_a_model_a_doubtful_repeat_is_held_back_once_and_a_dead_server_returns(ws):
    ws.server()
    async with calling(ws, for_a_model=True) as (call, _):
        line = "t_act " + json.dumps({"until": str(ws / "go")})
        slow = asyncio.create_task(call(line))
        await until(lambda: ws.acts)
        slow.cancel()
        await asyncio.wait([slow])
        ws.write("go", "")
        assert "may have acted" in (await call(line)).error.subject
        assert len(ws.acts) == 1
        assert (await call("t_die")).outcome == "unknown"
        assert ((await call(line)).error, len(ws.acts)) == (None, 2)


async def test_a_save_restarts_the_server_even_after_a_crash(ws):
    script = ws / "server.py"
    shutil.copy(WIRE_SERVER, script)
    ws.write(
        ".mcp.json",
        {"mcpServers": {"t": {"command": sys.executable, "args": ["server.py", "acts"]}}},
    )
    source = script.read_text()
    async with calling(ws, follows_saves=True) as (_, connections):
        await asyncio.sleep(0.5)
        script.write_text("raise SystemExit('broken')")
        await until(lambda: "broken" in str(connections.live()["t"].findings))
        assert connections.live()["t"].manifest.tools
        script.write_text(source.replace("Does {name}", "Now does {name}"))
        await until(lambda: "Now does" in connections.live()["t"].manifest.tools[0].disclosure)


async def test_a_save_that_watch_names_restarts_the_server(ws):
    ws.write("data/deep/glazes.txt", "celadon")
    ws.server(more='watch = ["data/**/*.txt"]')
    pid = ws.acts_file.with_name(ws.acts_file.name + ".pid")
    async with calling(ws, follows_saves=True) as (call, connections):
        first = pid.read_text()
        await asyncio.sleep(0.5)
        ws.write("data/deep/glazes.txt", "tenmoku")
        await until(lambda: pid.read_text() not in (first, ""))
        await until(lambda: connections.state("t") == "connected")
        assert (await call("t_act")).error is None


async def test_an_answer_that_the_store_cannot_take_is_still_shown(ws, store_path, monkeypatch):
    monkeypatch.setattr("shelfscope.calls.database.BUSY_SECONDS", 0.05)
    ws.server()
    async with calling(ws) as (call, _):
        slow = asyncio.create_task(call("t_act " + json.dumps({"until": str(ws / "go")})))
        await until(lambda: ws.acts)
        with contextlib.closing(sqlite3.connect(store_path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            ws.write("go", "")
            attempt = await slow
    assert (attempt.answer["content"][0]["text"], "not stored" in attempt.remarks[0]) == (
        "act done",
        True,
    )


async def test_a_call_that_is_cancelled_while_it_is_claimed_is_recorded_as_never_sent(
    ws, monkeypatch
):
    ws.server()
    claiming, may_go_on, record = threading.Event(), threading.Event(), Store.record

    def slowly(store, attempt):
        claiming.set()
        may_go_on.wait(30)
        record(store, attempt)

    monkeypatch.setattr(Store, "record", slowly)
    async with calling(ws) as (call, _):
        first = asyncio.create_task(call("t_act"))
        await until(claiming.is_set)
        first.cancel()
        await asyncio.wait([first])
        may_go_on.set()
        with contextlib.closing(Store()) as store:
            await until(
                lambda: (
                    [c.result for run in RunsInStore(store).runs() for c in run.calls]
                    == ["refused"]
                )
            )
        assert "never sent" in (await call("t_act", seq=0)).error.subject
    assert ws.acts == []


@pytest.mark.parametrize(
    "raw", ['{"content": [{"type": "hologram"}]}', '{"content": [], "structuredContent": [1]}']
)
async def test_serve_turns_a_result_that_it_cannot_carry_into_a_tool_error(ws, raw):
    ws.server()
    ours = StdioServerParameters(
        command=SHELFSCOPE[0],
        args=[*SHELFSCOPE[1:], "serve", "--connect", str(ws.path)],
        env=dict(os.environ),
    )
    async with Client(ours, mode="legacy") as client:
        result = await client.call_tool("call", {"name": "t_act", "args": {"raw": raw}})
    assert (result.is_error, "The call ran" in result.content[0].text, len(ws.acts)) == (
        True,
        True,
        1,
    )
