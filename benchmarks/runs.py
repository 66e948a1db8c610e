"""Listing and following the hosts' runs. The peer is the ccusage under SHELFSCOPE_TEST_NPM."""

import asyncio
import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path
from statistics import median

from benchmarks.commands import measure
from benchmarks.common import SHELFSCOPE, prose, report, workspace
from benchmarks.terminal import running
from shelfscope import load
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.mcp.connections import Connections
from tests.helpers import WIRE_SERVER
from tests.hosts import real


def _transcript(folder: Path, project: Path, number: int, turns: int) -> Path:
    """As in recorded ones, a turn is three lines that repeat its usage, and a result twice over."""
    session, text = str(uuid.UUID(int=number)), prose(random.Random(number), 150)
    common = {"sessionId": session, "cwd": str(project), "version": "2.1.358"}
    common["timestamp"] = f"2026-01-05T10:{number // 60 % 60:02d}:{number % 60:02d}.000Z"
    usage = {"input_tokens": 3, "output_tokens": 90, "cache_read_input_tokens": 30_000}
    file = folder / f"{session}.jsonl"
    with file.open("w") as out:

        def write(kind: str, message: object, **more: object) -> None:
            record = {"type": kind, "uuid": os.urandom(16).hex(), **common, "message": message}
            out.write(json.dumps(record | more, separators=(",", ":")) + "\n")

        write("user", {"role": "user", "content": "Mend the kiln"})
        for turn in range(turns):
            key = f"{number}_{turn}"
            call = {"type": "tool_use", "id": key, "name": "Read", "input": {"file_path": key}}
            thought = {"type": "thinking", "thinking": text[:400], "signature": text[:600]}
            for block in (thought, {"type": "text", "text": text[:200]}, call):
                asked = {
                    "id": key,
                    "model": "claude-sonnet-4-5",
                    "content": [block],
                    "usage": usage,
                }
                write("assistant", asked, requestId=key)
            result = {"type": "tool_result", "tool_use_id": key, "content": text}
            write("user", {"content": [result]}, toolUseResult={"file": {"content": text}})
    return file


def transcripts(scratch: Path) -> None:
    home, project = Path.home(), scratch / "project"
    folder = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    folder.mkdir(parents=True)
    project.mkdir()
    megabytes = sum(_transcript(folder, project, n, 105).stat().st_size for n in range(2000)) >> 20
    ours = [SHELFSCOPE, "runs", str(project), "--host", "claude-code", "--json"]
    ((first, memory),) = measure(ours, times=1)
    ((second, _),) = measure(ours, times=3)
    if real.NPM:
        peer = [real.ccusage(), "claude", "session", "--offline", "--json"]
        ((theirs, _),) = measure(peer, times=1)
        note = f"{first:.1f} s against {theirs:.1f} s, on {megabytes} MB"
        report("first listing of 2,000 transcripts / ccusage", first / theirs, "x", 0.7, note)
    report("its largest process", memory, "MB", 300)
    report("next listing", second * 1000, "ms", 1000)
    shutil.rmtree(home / ".cache")
    with running(SHELFSCOPE, str(project), "--host", "claude-code") as terminal:
        terminal.until("Resident")
        terminal.type("5")
        report("the Runs pane's first rows", terminal.until("Mend the kiln"), "ms", 1000)
    shutil.rmtree(home / ".claude")
    large = _transcript(scratch, project, 1, 105 * 2000 * 200 // megabytes)
    with running(SHELFSCOPE, str(large)) as terminal:
        report("a 200 MB run's first screen", terminal.until("turn 0"), "ms", 2000)
        while terminal.cpu_percent(2) > 20:
            pass
        terminal.type("\r")
        terminal.rest(0.5)
        terminal.type("\x1b[F")
        terminal.rest(1)
        with large.open("a") as out:
            out.write('{"type":"user","message":{"content":"Appended"}}\n')
        report("a line appended to it", terminal.until("Appended", 10), "ms", 200)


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
