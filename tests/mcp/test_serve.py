import asyncio
import contextlib
import json
import os
import sqlite3

import pytest
from mcp.client import Client
from mcp.client.stdio import StdioServerParameters

from tests.helpers import SHELFSCOPE, eventually, process, tool


def host(ws, mode):
    args = [*SHELFSCOPE[1:], "serve", "--connect", str(ws)]
    return Client(
        StdioServerParameters(command=SHELFSCOPE[0], args=args, env=dict(os.environ)), mode=mode
    )


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_host_gets_the_catalog_and_its_calls_make_one_run(ws, cli, tmp_path, mode):
    ws.server()
    ws.skill("seeds", "Sorts seeds.", "The body.\n")
    ws.write("tools.json", [tool("paper"), tool("status", schema={})])
    resident = await asyncio.to_thread(lambda: cli("render", ws, "--connect").out)
    async with host(ws, mode) as client:
        assert client.instructions == resident + "\n## t\nMind the heat.\n"
        ws.skill("later")
        assert [t.name for t in (await client.list_tools()).tools] == [
            "call",
            "describe",
            "read",
            "status",
        ]

        async def text(name, args):
            result = await client.call_tool(name, args)
            return result.is_error, result.content[0].text

        assert "Sorts seeds." in (await text("describe", {"name": "seeds"}))[1]
        assert "The body." in json.loads((await text("read", {"path": "seeds"}))[1])["text"]
        for name, args, says in [
            ("read", {"path": "later"}, "Use `describe`"),
            ("call", {"name": "paper"}, "E_TOOL_UNAVAILABLE"),
            ("status", {}, "E_TOOL_UNAVAILABLE"),
            ("call", {"name": "t_fail"}, "fail done"),
        ]:
            failed, said = await text(name, args)
            assert failed and says in said

        rich = await client.call_tool("call", {"name": "t_rich_result"})
        assert (rich.structured_content, rich.meta["trace"]) == ({"n": 1, "none": None}, "t1")
        assert (rich.content[0].annotations.priority, rich.content[1].data) == (0.5, "AAAA")

        waiting = [
            {"name": "t_act", "args": {"until": f"{tmp_path}{'/' * n}/go"}} for n in range(4)
        ]
        overlapping = asyncio.gather(*(text("call", each) for each in waiting))
        await asyncio.to_thread(eventually, lambda: len(ws.acts) == 4)
        (run,) = cli("runs", ws, "--json").json
        assert (run["calls"], run["unanswered"]) == (11, 4)
        assert "held back" in (await text("call", waiting[0]))[1]
        (tmp_path / "go").touch()
        assert await overlapping == [(False, "act done")] * 4 and len(ws.acts) == 4
    assert [call["seq"] for call in cli("replay", run["run"], ws, "--json").json["calls"]] == list(
        range(12)
    )


def test_serve_does_not_start_itself_for_ever_from_the_hosts_own_file(ws):
    entry = {"command": SHELFSCOPE[0], "args": [*SHELFSCOPE[1:], "serve", "--connect", str(ws)]}
    ws.write(".mcp.json", {"mcpServers": {"shelfscope": entry}})
    done = process("serve", "--connect", ws, input=b"")
    assert (done.status, "host's own entry" in done.err) == (0, True)


async def test_a_result_that_the_store_cannot_take_is_passed_on_and_marked(ws, store_path):
    ws.server()
    async with host(ws, "auto") as client:
        waiting = {"name": "t_act", "args": {"until": str(ws / "go")}}
        slow = asyncio.create_task(client.call_tool("call", waiting))
        await asyncio.to_thread(eventually, lambda: ws.acts)
        with contextlib.closing(sqlite3.connect(store_path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            ws.write("go", "")
            result = await slow
        assert (result.content[0].text, result.meta["shelfscope/stored"]) == ("act done", False)
        stored = await client.call_tool("call", {"name": "t_act"})
        assert "shelfscope/stored" not in (stored.meta or {})
