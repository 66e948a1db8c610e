"""Listing and following the hosts' runs. The peer is the ccusage under SHELFSCOPE_TEST_NPM."""

import asyncio
import contextlib
import json
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path
from statistics import median

from benchmarks.commands import measure
from benchmarks.common import SHELFSCOPE, report, workspace
from benchmarks.terminal import Terminal, running
from benchmarks.transcripts import transcript
from shelfscope import load
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.mcp.connections import Connections
from tests.helpers import WIRE_SERVER
from tests.hosts import real

_TURNS = 77


def _listing(project: Path, megabytes: int) -> None:
    ours = [SHELFSCOPE, "runs", str(project), "--host", "claude-code", "--json"]
    commands = [["/bin/sh", "-c", '/bin/rm -rf ~/.cache; exec "$@"', "-", *ours], ours]
    if real.NPM:
        commands.append([real.ccusage(), "claude", "session", "--offline", "--json"])
    (first, memory), (second, _), *peers = measure(*commands)
    for theirs, _ in peers:
        note = f"{first:.1f} s against {theirs:.1f} s, on {megabytes} MB"
        report("first listing of 2,000 transcripts / ccusage", first / theirs, "x", 1.0, note)
    report("its largest process", memory, "MB", 300)
    report("next listing", second * 1000, "ms", 1000)


def _appended(terminal: Terminal, file: Path, words: str) -> float:
    with file.open("a") as out:
        out.write(json.dumps({"type": "user", "message": {"content": words}}) + "\n")
    took = terminal.until(words, 30)
    terminal.rest(1)
    return took


def transcripts(scratch: Path) -> None:
    home, project = Path.home(), scratch / "project"
    folder = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True)
    project.mkdir()
    files = [transcript(folder, project, n, _TURNS) for n in range(2000)]
    megabytes = sum(file.stat().st_size for file in files) // 10**6
    _listing(project, megabytes)
    shutil.rmtree(home / ".cache")
    with running(SHELFSCOPE, str(project), "--host", "claude-code") as terminal:
        terminal.until("Resident")
        terminal.type("5")
        report("the Runs pane's first rows", terminal.until("Fix the kiln"), "ms", 1000)
    shutil.rmtree(home / ".claude")
    large = transcript(scratch, project, 1, _TURNS * 2000 * 200 // megabytes)
    starts = []
    for _ in range(5):
        with running(SHELFSCOPE, str(large)) as terminal:
            starts.append(terminal.until("turn 0"))
    note = f"the slowest took {max(starts):.0f}"
    report("a 200 MB run's first screen", median(starts), "ms", 2000, note)
    with running(SHELFSCOPE, str(large)) as terminal:
        terminal.until("turn 0")
        report("the rest of it", terminal.until("followed live"), "ms")
        terminal.type("\r")
        terminal.rest(0.5)
        terminal.type("\x1b[F")
        terminal.rest(0.5)
        times = [_appended(terminal, large, f"Appended{n}x") for n in range(15)]
        note = f"the slowest took {max(times):.0f}"
        report("a line appended to it", median(times), "ms", 200, note)


def stored(scratch: Path) -> None:
    root = workspace(scratch, 1000, 0)
    snapshot = load(root)

    async def fill() -> None:
        with contextlib.closing(Store()) as store:
            pipeline = Pipeline(store, Connections(), "call")
            for _ in range(5000):
                await pipeline.call(snapshot, uuid.uuid4(), 'read {"path": "dev"}')

    asyncio.run(fill())
    ((seconds, memory),) = measure([SHELFSCOPE, "runs", str(root), "--json"], times=3)
    report("listing 5,000 stored runs", seconds * 1000, "ms", 1000, f"{memory:.0f} MB")


def restart(scratch: Path) -> None:
    root = scratch / "restarted"
    root.mkdir()
    script, source = root / "server.py", WIRE_SERVER.read_text()
    script.write_text(source)
    server = {"command": sys.executable, "args": ["server.py", "acts"]}
    (root / ".mcp.json").write_text(json.dumps({"mcpServers": {"a": server}}))
    started = time.perf_counter()
    subprocess.run([sys.executable, "server.py", "acts"], cwd=root, input=b"", capture_output=True)
    own, times = (time.perf_counter() - started) * 1000, []
    with running(SHELFSCOPE, str(root), "--connect") as terminal:
        terminal.until("Does act")
        for n in range(7):
            terminal.rest(1)
            script.write_text(source.replace("Does {name}", f"saved{n}x"))
            times.append(terminal.until(f"saved{n}x"))
    report("a server's save to its new list, less its own start", median(times) - own, "ms", 300)
