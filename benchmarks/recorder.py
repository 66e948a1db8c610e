"""The recorder beside claude-tap, and blame in a large repository."""

import contextlib
import http.client
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.common import BIN, SHELFSCOPE, prose, report
from benchmarks.terminal import running

_PROVIDER = """
import os, sys
from aiohttp import web
from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import anthropic, write_response
async def answer(http):
    number = http.headers["x-turn"]
    await http.read()
    stream = write_response(anthropic, reply(f"Answer {number}.", (), Tokens(9, 9)), True)[1]
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    await response.write(stream)
    return response
async def swallow(http):
    size = 0
    async for chunk in http.content.iter_any():
        size += len(chunk)
    return web.Response(text=str(size))
app = web.Application(client_max_size=2**26)
app.router.add_post("/v1/messages", answer)
app.router.add_post("/v1/responses", swallow)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None)
"""


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def _listening(port: int, *command: object, **options: object) -> Iterator[subprocess.Popen]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **(quiet | options)) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def recorder(folder: Path) -> Iterator[tuple[str, str, subprocess.Popen]]:
    """A provider's address, and the address and the process of a recorder in front of it."""
    upstream, ours = _free_port(), _free_port()
    direct = f"http://127.0.0.1:{upstream}"
    env = {**os.environ, "ANTHROPIC_BASE_URL": direct}
    command = SHELFSCOPE, "record", "--port", ours, "--out", folder / "ours.jsonl"
    with (
        _listening(upstream, sys.executable, "-c", _PROVIDER, upstream),
        _listening(ours, *command, env=env, cwd=folder, stdout=subprocess.PIPE) as process,
    ):
        address = process.stdout.readline().decode().strip().removeprefix("ANTHROPIC_BASE_URL=")
        yield direct, address, process


def conversation(turns: int, length: int = 100, words: int = 550) -> Iterator[bytes]:
    """Grows by `words` a turn for `length` turns, by default to 400 KB, and then starts again."""
    rng = random.Random(3)
    system, messages = "\n\n".join(prose(rng, 60) for _ in range(20)), []
    for turn in range(turns):
        messages = messages if turn % length else []
        messages.append({"role": "user", "content": prose(rng, words)})
        body = {"model": "claude-sonnet-4-5", "stream": True, "system": system}
        yield json.dumps(body | {"messages": messages}).encode()
        messages.append({"role": "assistant", "content": f"Answer {turn}."})


class Client:
    def __init__(self, url: str) -> None:
        self._path = f"{urlsplit(url).path}/v1/messages"
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def first_byte_ms(self, turn: int, body: bytes) -> float:
        began = time.perf_counter()
        headers = {"x-turn": str(turn), "content-type": "application/json"}
        self._connection.request("POST", self._path, body, headers)
        response = self._connection.getresponse()
        response.read(1)
        took = time.perf_counter() - began
        assert response.status == 200 and response.read()
        return took * 1000


def proxy(scratch: Path) -> None:
    folder, home, port = scratch / "proxy", scratch / "tap-home", _free_port()
    folder.mkdir()
    home.mkdir()
    flags = "--tap-no-launch --tap-host 127.0.0.1 --tap-no-live --tap-no-open --tap-port"
    with recorder(folder) as (direct, ours, _):
        tap = BIN / "claude-tap", *flags.split(), port, "--tap-target", direct
        with _listening(port, *tap, cwd=home, env={**os.environ, "HOME": str(home)}):
            clients = list(map(Client, (direct, ours, f"http://127.0.0.1:{port}")))
            times: list[list[float]] = [[], [], []]
            for turn, body in enumerate(conversation(100)):
                for client, own in zip(clients, times, strict=True):
                    own.append(client.first_byte_ms(turn, body))
                    # Each proxy finishes its own writing before the next is timed.
                    time.sleep(0.05)
    base, mine, theirs = map(statistics.median, times)
    note = f"{mine - base:.1f} against {theirs - base:.1f} ms"
    report(
        "added to the first byte, against claude-tap",
        (mine - base) / (theirs - base),
        "x",
        0.5,
        note,
    )
    disk = (folder / "ours.jsonl").stat().st_size
    other = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    report("disk, against claude-tap", disk / other, "x", 0.2, f"{disk:,} against {other:,} bytes")


def memory(scratch: Path) -> None:
    folder, sizes = scratch / "memory", []
    folder.mkdir()
    with recorder(folder) as (_, ours, process):
        client = Client(ours)
        for turn, body in enumerate(conversation(2000)):
            client.first_byte_ms(turn, body)
            sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
        began = time.perf_counter()
    note = f"{sizes[199]:.0f} MB, then {sizes[-1]:.0f} MB"
    report("the recorder's memory, turn 2,000 against 200", sizes[-1] / sizes[199], "x", 1.1, note)
    report("its summary of those turns", time.perf_counter() - began, "s")


def large_request(scratch: Path) -> None:
    """A request of 300 MB, which is past the size limit, with and without a stated length."""
    for kind, headers, most in (
        ("stated length", {"Content-Length": str(300 * 10**6)}, 20),
        ("chunked", {}, 90),
    ):
        folder = scratch / f"large {kind}"
        folder.mkdir()
        with recorder(folder) as (_, ours, process):
            Client(ours).first_byte_ms(0, next(conversation(1)))
            sizes: list[float] = []
            address = urlsplit(ours)
            with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
                body = _megabytes(300, psutil.Process(process.pid), sizes)
                connection.request("POST", f"{address.path}/v1/responses", body, headers)
                assert int(connection.getresponse().read()) == 300 * 10**6
        note = f"{sizes[0]:.0f} MB, and {max(sizes):.0f} MB at most"
        report(f"memory added by a 300 MB request, {kind}", max(sizes) - sizes[0], "MB", most, note)


def _megabytes(count: int, process: psutil.Process, sizes: list[float]) -> Iterator[bytes]:
    """A body in chunks. Before each, the memory of `process` is added to `sizes`, in MB."""
    for chunk in itertools.repeat(bytes(10**6), count):
        sizes.append(process.memory_info().rss / 1e6)
        yield chunk


def many_turns(scratch: Path) -> None:
    """Conversations of 100 and of 1,000 turns that both end at 400 KB."""
    files = []
    for turns, words in ((100, 550), (1000, 44)):
        folder = scratch / f"long-{turns}"
        folder.mkdir()
        with recorder(folder) as (_, ours, process):
            client = Client(ours)
            for turn, body in enumerate(conversation(turns, turns, words)):
                client.first_byte_ms(turn, body)
            began = time.perf_counter()
            process.terminate()
            process.wait()
            took = time.perf_counter() - began
        report(
            f"record's end after {turns:,} turns", took, "s", 2, f"{len(body):,} bytes a request"
        )
        files.append(folder / "ours.jsonl")
    times: list[list[float]] = [[], []]
    for _ in range(5):
        for file, own in zip(files, times, strict=True):
            began = time.perf_counter()
            subprocess.run([SHELFSCOPE, "show", file], check=True, capture_output=True)
            own.append(time.perf_counter() - began)
    short, long = map(statistics.median, times)
    note = f"{long:.2f} against {short:.2f} s; the file has {files[1].stat().st_size:,} bytes"
    report("show, 1,000 turns against 100", long / short, "x", 3, note)


def blame(scratch: Path) -> None:
    folder, rng = scratch / "repository", random.Random(4)
    lines = [f'x{n} = "{prose(rng, 6)}"\n' for n in range(5000)]
    for n in range(50_000):
        file = folder / f"p{n // 100}" / f"m{n}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(rng.choices(lines, k=40)))
    system = "\n".join(prose(rng, 12) for _ in range(100))
    (folder / "p7" / "prompt.md").write_text(system)
    request = scratch / "request.json"
    request.write_text(json.dumps({"model": "m", "system": system, "messages": []}))
    began = time.perf_counter()
    shown = subprocess.check_output([SHELFSCOPE, "show", f"{request}@0", folder])
    assert b"prompt.md" in shown
    report("blame, 50,000 files of 2 KB", time.perf_counter() - began, "s")


def live(scratch: Path) -> None:
    folder, times = scratch / "live", []
    folder.mkdir()
    with recorder(folder) as (_, ours, _), running(SHELFSCOPE, str(folder)) as terminal:
        terminal.until("5 Runs")
        terminal.type("5")
        terminal.rest(2)
        client = Client(ours)
        for turn, body in enumerate(conversation(100)):
            client.first_byte_ms(turn, body)
            times.append(terminal.until(f"Answer {turn}."))
            terminal.type("\x1b[F")
            terminal.rest(1.5 if turn == 0 else 0.1)
    note = f"the slowest took {max(times):.0f}"
    report("a recorded turn to the open Runs pane", statistics.median(times), "ms", 300, note)
