"""What a server's author needs: no configuration, resources and prompts, crashes, sign-in."""

import shlex
import shutil
import socket
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from shelfscope.mcp.server_log import Channel, ServerLog
from shelfscope.sources.servers.command_line import named_servers
from tests.app.driver import running
from tests.helpers import WIRE_SERVER
from tests.mcp.web_server import serving

SDK = shlex.join([sys.executable, str(Path(__file__).with_name("sdk_server.py"))])


@pytest.fixture(autouse=True)
def inside(ws, monkeypatch):
    monkeypatch.chdir(ws)
    monkeypatch.setattr("webbrowser.open", lambda url: urlopen(url).close())


def declare(ws, server, **more):
    ws.write(
        ".mcp.json", {"mcpServers": {"t": {"type": "http", "url": f"{server.url}/mcp"} | more}}
    )


def test_a_named_server_starts_and_the_folders_own_do_not(ws, cli):
    ws.write(".mcp.json", {"mcpServers": {"own": {"command": "touch", "args": ["started"]}}})
    command = "A=b " + shlex.join([sys.executable, str(WIRE_SERVER), str(ws.acts_file)])
    with serving() as web:
        flags = ("--server", command, "--server", f"{web.url}/mcp")
        rows = cli("servers", *flags, "--json").json
        assert [(row["label"], row["transport"], row["state"]) for row in rows] == [
            ("server", "stdio", "connected"),
            ("server2", "http", "connected"),
        ]
        assert "server2_act" in cli("servers", *flags).out
        assert cli("call", "server_act", *flags).status == 0 and len(ws.acts) == 1
        assert "the tools of 1 server" in cli("check", *flags).err
    assert not (ws / "started").exists()
    assert [cli("servers", "--server", bad).status for bad in ("'", " ", "nope")] == [2, 2, 1]


def test_a_resource_is_read_and_a_prompt_is_fetched(cli):
    def get(*flags):
        return cli("servers", "--server", SDK, *flags)

    assert get("--resource", "notes://day/monday").out == "On monday, glaze.\n"
    assert get("--prompt", 'greet {"who": "Al", "times": 2}').out == "user: Hello, Al!!\n"
    misspelt = get("--prompt", "gret")
    assert misspelt.status == 1 and "Close names: greet" in misspelt.err


async def test_the_app_fetches_them_and_shows_a_message_whole(ws):
    async with running(ws, servers=named_servers([SDK])) as ui:
        await ui.sees("server is connected")
        ui.app.clear_notifications()
        for keys, text in (
            (["i", "enter"], "Which one?"),
            (["down", "enter"], '{"day": ""}'),
            (["end", "left", "left", *"mon", "enter"], "On mon, glaze."),
            (["escape", "enter"], "Which one?"),
            (["enter"], "Fire at cone 6."),
            (["escape", "tab", "enter"], "Which message?"),
            (["enter"], "one message"),
            (["end"], "end."),
        ):
            await ui.press(*keys)
            await ui.sees(text)


def test_a_whole_message_is_redacted_and_the_oldest_are_let_go():
    log = ServerLog()
    log.redact = lambda text: text.replace("hush", "-")
    for letter in "abc":
        log.add(Channel.RECEIVED, letter * 6_000_000 + "hush")
    assert [log.whole(line)[-2:] for line in log.lines] == ["a…", "b-", "c-"]


@pytest.mark.parametrize(
    "program, name, source",
    [
        (sys.executable, "my server.py", "import json\ndef f():\n    json.loads('')\nf()\n"),
        (sys.executable, "s.py", "\n\ndef f(:\n"),
        ("node", "my server.mjs", "\nfunction f() {\n  throw new Error('no');\n}\nf();\n"),
        ("node", "s.cjs", "\n\nrequire('node:fs').readFileSync('absent');\n"),
    ],
)
def test_a_crash_points_at_the_servers_own_line(ws, cli, program, name, source):
    if not shutil.which(program):
        pytest.skip("no Node.js")
    ws.write(f"dist/{name}", source)
    ws.write(".gitignore", "dist\n")
    ws.git("init")
    done = cli("check", "--server", shlex.join([program, f"dist/{name}"]), "--json")
    (found,) = done.json
    assert (done.status, found["file"], found["line"]) == (1, f"dist/{name}", 3)
    assert "Error" in found["message"]


def test_a_headers_helper_signs_in_and_is_named_before_it_runs(ws, cli):
    helper = """echo $CLAUDE_CODE_MCP_SERVER_NAME > ran; echo '{"Authorization": "Bearer t0ken"}'"""
    with serving("locked") as server:
        declare(ws, server, headersHelper=helper, headers={"authorization": "Bearer old"})
        assert cli("servers").status == 0 and not (ws / "ran").exists()
        assert cli("call", "t_act", "--connect").status == 0
        assert (ws / "ran").read_text() == "t\n"
        for helper in ("exit 3", "echo $((6 * 7))abc", "cat /dev/zero"):
            declare(ws, server, headersHelper=helper)
            done = cli("servers", "--connect")
            assert done.status == 1 and "printed no headers" in done.err and "42abc" not in done.err


async def test_the_consent_shows_the_helper(ws):
    server = {"type": "http", "url": "http://127.0.0.1/mcp", "headersHelper": "get-token"}
    ws.write(".mcp.json", {"mcpServers": {"t": server}})
    async with running(ws) as ui:
        await ui.sees("last edit")
        await ui.press("c")
        await ui.sees("It first runs", "`get-token`")


@pytest.mark.parametrize("secret", ["", "sh-h-h-h-h"])
def test_a_pre_registered_client_signs_in_once(ws, home, cli, monkeypatch, secret):
    monkeypatch.setenv("MCP_CLIENT_SECRET", secret)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving("oauth") as server:
        declare(ws, server, oauth={"clientId": "kiln", "callbackPort": port, "scopes": "a b"})
        assert [cli("call", "t_act", "--connect").err for _ in range(2)][1] == ""
    assert (server.sign_ins, server.acts, server.asked["scope"]) == (1, 2, ["a b"])
    assert server.asked["client_id"] == ["kiln"]
    assert server.asked["redirect_uri"] == [f"http://localhost:{port}/callback"]
    assert ("Basic a2lsbjpzaC1oLWgtaC1o" in server.credentials) == bool(secret)
    assert b"sh-h" not in next(home.path.rglob("oauth.sqlite3")).read_bytes()


def test_a_damaged_file_of_sign_ins_is_named(ws, home, cli):
    with serving("oauth") as server:
        declare(ws, server)
        assert cli("servers", "--connect").status == 0
        (tokens,) = home.path.rglob("oauth.sqlite3")
        tokens.write_text("Not a database. " * 100)
        done = cli("servers", "--connect")
    assert done.status == 1 and str(tokens) in done.err and "delete it" in done.err


def test_a_named_server_gets_its_variables_and_a_host_refuses_it(cli):
    assert named_servers(["A='b c' run A=d"])[0][3:7] == ("run", ("A=d",), "", (("A", "b c"),))
    assert cli("context", "--host", "codex", "--server", SDK).status == 2


def test_a_prompt_that_two_servers_have_is_not_guessed(cli):
    done = cli("servers", "--server", SDK, "--server", SDK, "--prompt", 'greet {"who": "Al"}')
    assert done.status == 1 and "several servers have it" in done.err


def test_an_expired_token_is_refreshed_with_the_clients_secret(ws, cli, monkeypatch):
    monkeypatch.setenv("MCP_CLIENT_SECRET", "sh-h-h-h-h")
    with serving("oauth") as server:
        declare(ws, server, oauth={"clientId": "kiln"})
        assert cli("call", "t_act", "--connect").status == 0
        server.token = "newer"
        assert cli("call", "t_act", "--connect").status == 0
    assert server.sign_ins == 1 and "grant_type=refresh_token" in server.credentials


async def test_the_app_says_why_a_fetch_failed(ws):
    async with running(ws, servers=named_servers([SDK])) as ui:
        await ui.sees("server is connected")
        for keys, text in (
            (["i", "enter"], "Which one?"),
            (["end", "enter"], '"who"'),
            (["enter"], "cannot get the prompt greet"),
        ):
            await ui.press(*keys)
            await ui.sees(text)
