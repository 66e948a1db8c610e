import asyncio
import json
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.mcp.connections import Connections
from shelfscope.sources.assemble import assemble
from tests.helpers import RUN, SAMPLE, SHELFSCOPE, eventually, is_alive, process, tool

SDK_SERVER = str(Path(__file__).with_name("sdk_server.py"))


@pytest.fixture
async def connections():
    connections = Connections()
    yield connections
    await connections.aclose()


def live(ws, connections):
    snapshot = ws.load()
    return assemble(snapshot.workspace, snapshot.options, connections.live())


async def connect(ws, connections):
    await connections.connect(*ws.load().plan.servers.values())
    return live(ws, connections)


async def call(ws, connections, line, seq=None):
    return await Pipeline(Store(), connections, "test").call(
        live(ws, connections), uuid4(), line, seq
    )


async def soon(test):
    return await asyncio.to_thread(eventually, test)


def test_opening_starts_nothing_and_an_unconnected_tool_is_refused_before_any_claim(ws, cli):
    ws.server(more="[[manifest]]\npath = 'saved.json'\nlabel = 't'")
    ws.write("saved.json", [tool("act"), tool("stale")])
    for name in ("t_act", "t_unlisted"):
        result = cli("call", name, ws, "--json").json
        assert (result["outcome"], result["key"], result["error"]["code"]) == (
            "refused",
            None,
            "E_TOOL_UNAVAILABLE",
        )
    assert not Path(f"{ws.acts_file}.pid").exists()
    names = {row["name"] for row in cli("list", ws, "--json", "--connect").json}
    assert "t_fail" in names and "t_stale" not in names


def test_a_call_really_runs_once_with_its_key_and_its_own_name(ws, cli):
    ws.server()
    first, again = (
        cli("call", 't_act {"n": null}', ws, "--connect", "--run", RUN, "--seq", 0, "--json").json
        for _ in range(2)
    )
    assert (first["outcome"], again["outcome"], again["answer"]) == (
        "granted",
        "duplicate",
        first["answer"],
    )
    (act,) = map(json.loads, ws.acts)
    assert (act["args"], act["meta"]["shelfscope/idempotency-key"]) == ({"n": None}, first["key"])
    shown = cli("call", "t_rich_result", ws, "--connect").out
    assert all(part in shown for part in ("hello", "[image, image/png, 3 bytes]", '"n": 1'))


@pytest.mark.parametrize(
    ("line", "outcome", "code"),
    [
        ("t_fail", "granted", "E_TOOL_FAILED"),
        ("t_error", "granted", "E_TOOL_FAILED"),
        ("t_die", "unknown", "E_TOOL_OUTCOME_UNKNOWN"),
        ('t_act {"until": "never"}', "unknown", "E_TOOL_OUTCOME_UNKNOWN"),
    ],
)
def test_a_failure_is_known_and_a_timeout_or_a_drop_is_unknown(ws, cli, line, outcome, code):
    ws.server(more="timeout_ms = 1500" if "never" in line else "")
    for expected in (outcome, outcome.replace("granted", "duplicate")):
        done = cli("call", line, ws, "--connect", "--run", RUN, "--seq", 0, "--json")
        assert (done.status, done.json["outcome"], done.json["error"]["code"]) == (
            1,
            expected,
            code,
        )


@pytest.mark.parametrize(
    ("flag", "found"),
    [
        ("banner", ["server-noise"]),
        ("loop", ["server-noise"]),
        ("bad-tool", ["bad-tool"] * 2),
        ("", []),
    ],
)
async def test_a_faulty_server_still_gives_every_good_tool(ws, connections, flag, found):
    ws.server(flag)
    snapshot = await connect(ws, connections)
    assert sum(e.admitted and e.name.startswith("t_") for e in snapshot.entries) == 6
    assert [finding.code for finding in snapshot.findings] == found


async def test_missing_slow_and_dying_servers_are_findings_and_cost_the_others_nothing(
    ws, connections
):
    ws.server("mute", label="slow", more="connect_timeout_ms = 500")
    ws.server("crash", label="crash")
    ws.server(
        more="[[mcp]]\nlabel = 'gone'\ncommand = 'no-such-program'\n[[mcp]]\n"
        "label = 'unset'\ncommand = '${NO_SUCH_VARIABLE}'"
    )
    snapshot = await connect(ws, connections)
    assert snapshot.catalog.tool("t_act")
    causes = ["no answer within 500 ms", "exit status 2", "not found", "NO_SUCH_VARIABLE"]
    assert [cause in f.message for f, cause in zip(snapshot.findings, causes, strict=True)] == [
        True
    ] * 4

    await call(ws, connections, "t_die")
    await soon(lambda: connections.state("t") == "failed")
    assert (await call(ws, connections, "t_act")).error.code == "E_TOOL_UNAVAILABLE"
    await connections.connect(snapshot.plan.servers["t"])
    assert (await call(ws, connections, "t_act")).outcome == "granted"


@pytest.mark.parametrize("era", ["handshake", "listen"])
async def test_a_changed_list_is_fetched_again_in_both_eras(ws, connections, era):
    if era == "listen":
        ws.write(
            ".mcp.json", {"mcpServers": {"t": {"command": sys.executable, "args": [SDK_SERVER]}}}
        )
    else:
        ws.server()
    assert not (await connect(ws, connections)).catalog.tool("t_grown")
    assert (await call(ws, connections, "t_grow")).error is None
    assert await soon(lambda: live(ws, connections).catalog.tool("t_grown"))


async def test_http_on_loopback_with_a_header_from_the_environment(
    ws, connections, tmp_path, monkeypatch
):
    port = tmp_path / "port"
    monkeypatch.setenv("MY_TOKEN", "s3cret")
    with subprocess.Popen([sys.executable, SDK_SERVER, port]) as server:
        try:
            url = f"http://127.0.0.1:{await soon(lambda: port.exists() and port.read_text())}/mcp"
            ws.write(
                ".mcp.json",
                {
                    "mcpServers": {
                        "web": {
                            "type": "http",
                            "url": url,
                            "headers": {"Authorization": "Bearer ${MY_TOKEN}"},
                        }
                    }
                },
            )
            await connect(ws, connections)
            assert (await call(ws, connections, "web_whoami")).answer["content"][0][
                "text"
            ] == "True"
            assert (await call(ws, connections, "web_grow")).outcome == "unknown"
            assert (await call(ws, connections, "web_die")).outcome == "unknown"
            assert [f.code for f in (await connect(ws, connections)).findings] == ["server-failed"]
        finally:
            server.kill()


def test_secrets_are_never_printed_or_stored(ws, store_path):
    ws.server("crash", label="bad", more="env = {TOKEN = 'hunter2-secret'}")
    ws.server(more="env = {TOKEN = 'hunter2-secret'}")
    said = "".join(
        done.out + done.err
        for done in (process("check", ws, "--connect"), process("call", "t_act", ws, "--connect"))
    )
    assert "token is ‹hidden›" in said
    assert "hunter2" not in said + repr(ws.load().plan) and "\x1b" not in said
    assert not any(b"hunter2" in file.read_bytes() for file in store_path.parent.iterdir())


@pytest.mark.parametrize("ending", ["kill", "terminate", "finish"])
def test_no_child_outlives_shelfscope(ws, tmp_path, ending):
    ws.server("stubborn")
    line = "t_act " + json.dumps({"until": str(tmp_path / "go")})
    with subprocess.Popen(
        [*SHELFSCOPE, "call", line, ws, "--connect"], stdout=subprocess.DEVNULL
    ) as ours:
        eventually(lambda: ws.acts)
        (tmp_path / "go").touch() if ending == "finish" else getattr(ours, ending)()
    pid = int(Path(f"{ws.acts_file}.pid").read_text())
    assert eventually(lambda: not is_alive(pid))


def test_a_snapshot_of_the_time_server_works_offline(ws, cli):
    ws.config("[[mcp]]\nlabel = 'time'\ncommand = 'mcp-server-time'\n")
    assert '"UTC' in cli("call", 'time_get_current_time {"timezone": "UTC"}', ws, "--connect").out
    online, saved = cli("render", ws, "--connect").out, cli("snapshot", "time", ws).out
    ws.write("time.json", saved)
    ws.config("[[manifest]]\npath = 'time.json'\nlabel = 'time'\n")
    assert cli("render", ws).out == online
    assert cli("snapshot", "time", ws).status == 2


def test_the_samples_pager_does_not_page_twice_on_a_replay(cli, tmp_path):
    for seq in (0, 0, 1):
        cli(
            "call",
            'pager_page {"message": "down"}',
            SAMPLE,
            "--connect",
            "--run",
            RUN,
            "--seq",
            seq,
        )
    assert len((tmp_path / "pages.log").read_text().splitlines()) == 2
