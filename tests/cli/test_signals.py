"""A signal ends a command quietly, at whatever point it comes."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from shelfscope.base.signals import handling_signals, run_async
from tests.helpers import SHELFSCOPE, Folder

_PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
# The program, which signals itself when it first raises an audit event.
_SIGNALLED = """
import os, sys
number, events = int(sys.argv.pop(1)), [sys.argv.pop(1)]
def hook(event, args):
    if events and events[0] in f"{event} {args[0] if args else ''}":
        events.clear()
        os.kill(os.getpid(), number)
sys.addaudithook(hook)
from shelfscope.__main__ import run
run()
"""
# The program, which signals itself while a task first leaves one of anyio's cancel scopes.
_SIGNALLED_IN_A_TASK = """
import signal, sys
from anyio._backends._asyncio import CancelScope
unsent, leave = [int(sys.argv.pop(1))], CancelScope.__exit__
def signal_and_leave(*args):
    try:
        if unsent:
            signal.raise_signal(unsent.pop())
    except KeyboardInterrupt:
        print("the task was broken off half way", file=sys.stderr, flush=True)
        raise
    return leave(*args)
CancelScope.__exit__ = signal_and_leave
from shelfscope.__main__ import run
run()
"""


def status_after(number):
    return 130 if number == signal.SIGINT else -number


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
@pytest.mark.parametrize(
    "event, args",
    [
        ("os.utime", "check --fix"),
        ("os.symlink", "diff --git HEAD"),
        ("import shelfscope.catalog.catalog", "render"),
    ],
)
def test_a_signal_leaves_nothing_behind(ws, tmp_path, number, event, args):
    file = ws.write("skills/a/SKILL.md", "\ufeff---\nname: a\ndescription: Does a thing.\n---\n")
    scratch = Folder(tmp_path / "scratch")
    for command in ("init", "add .", "commit -m first"):
        ws.git(*command.split())
    done = subprocess.run(
        [sys.executable, "-c", _SIGNALLED, str(int(number)), event, *args.split()],
        cwd=ws,
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (status_after(number), b"")
    assert (os.listdir(scratch), os.listdir(file.parent)) == ([], ["SKILL.md"])


@pytest.mark.parametrize(
    "number, args",
    [
        (signal.SIGTERM, ["call", 't_act {"until": "never"}', "--connect"]),
        (signal.SIGINT, ["call", 't_act {"until": "never"}', "--connect"]),
        (signal.SIGHUP, ["servers", "--connect"]),
        (signal.SIGQUIT, ["snapshot", "t"]),
        (signal.SIGTERM, ["render", "--connect"]),
        (signal.SIGHUP, ["serve", "--connect"]),
    ],
)
def test_a_signal_in_the_middle_of_a_task_ends_the_command_quietly(ws, number, args):
    ws.server()
    command = [sys.executable, "-c", _SIGNALLED_IN_A_TASK, str(int(number)), *args]
    done = subprocess.run(command, cwd=ws, input=_PING, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (status_after(number), b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_ends_serve_while_its_client_is_silent(ws, number):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*SHELFSCOPE, "serve"], cwd=ws, **pipes) as serving:
        serving.stdin.write(_PING)
        serving.stdin.flush()
        serving.stdout.readline()
        serving.send_signal(number)
        assert (serving.wait(60), serving.stderr.read()) == (-number, b"")


def test_serve_outlives_a_hang_up_under_nohup(ws):
    def ignore_hang_ups():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    command = [*SHELFSCOPE, "serve", ws]
    with subprocess.Popen(command, preexec_fn=ignore_hang_ups, bufsize=0, **pipes) as serving:
        for _ in range(2):
            serving.stdin.write(_PING)
            assert b'"result"' in serving.stdout.readline()
            serving.send_signal(signal.SIGHUP)
    assert serving.returncode == 0


@pytest.mark.parametrize(
    "second, expected",
    [(signal.SIGHUP, ["cleaned up", signal.SIGTERM]), (signal.SIGINT, [signal.SIGTERM])],
)
def test_work_cleans_up_before_a_signal_takes_effect_unless_ctrl_c_follows(second, expected):
    events = []

    async def work():
        try:
            signal.raise_signal(signal.SIGTERM)
            await asyncio.Future()
        finally:
            signal.raise_signal(second)
            await asyncio.sleep(0)
            events.append("cleaned up")

    with handling_signals(events.append), pytest.raises(KeyboardInterrupt):
        run_async(work())
    assert events == expected


def test_work_can_be_run_from_a_worker_thread():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(run_async, asyncio.sleep(0, "done")).result() == "done"
