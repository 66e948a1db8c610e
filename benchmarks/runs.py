"""Opening and following the hosts' runs."""

import asyncio
import contextlib
import json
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
from benchmarks.terminal import Terminal, running
from benchmarks.transcripts import transcript
from shelfscope import load
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.mcp.connections import Connections
from shelfscope.prompts.response import Tokens
from tests.helpers import WIRE_SERVER
from tests.runs.recorded import Tape

_TURNS = 77
_CHROMIUM = shutil.which("chromium")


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
    shutil.rmtree(home / ".cache", ignore_errors=True)
    with running(SHELFSCOPE, str(project), "--host", "claude-code") as terminal:
        terminal.until("5 Runs")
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
        report("the rest of it", terminal.until(" turns · "), "ms")
        terminal.type("\x1b[F")
        terminal.rest(0.5)
        times = [_appended(terminal, large, f"Appended{n}x") for n in range(15)]
        note = f"the slowest took {max(times):.0f}"
        report("a line appended to it", median(times), "ms", 200, note)


def long_run(scratch: Path) -> None:
    """Stepping through a transcript of 2,000 turns, and opening the page of one of 1,000."""
    with running(SHELFSCOPE, str(transcript(scratch, scratch, 2, 2000))) as terminal:
        terminal.until("2,000 turns")
        for view in ("Timeline", "Prompt"):
            terminal.rest(2)
            start, times = 21 * (view == "Prompt"), []
            for turn in range(start + 1, start + 22):
                terminal.type("]")
                times.append(terminal.until(f"m  turn {turn}\x1b"))
                terminal.rest(0.2)
            report(f"the next turn of 2,000, in the {view}", median(times), "ms", 50)
            terminal.type("v")
    page, began = scratch / "run.html", time.perf_counter()
    show = SHELFSCOPE, "show", transcript(scratch, scratch, 3, 1000), "--html", page
    subprocess.run(show, check=True, capture_output=True)
    size = f"{page.stat().st_size / 1e6:.1f} MB"
    report("writing the page of 1,000 turns", time.perf_counter() - began, "s", note=size)
    if _CHROMIUM:
        flags = "--headless", "--no-sandbox", "--disable-gpu", f"--screenshot={scratch}/page.png"
        command = ["/usr/bin/env", "PATH=/usr/bin:/bin", _CHROMIUM, *flags, page.as_uri()]
        ((seconds, _),) = measure(command)
        report("opening it, with Chromium's own start", seconds, "s", 2)


def _recording(scratch: Path, turns: int, final_bytes: int, has_clock: bool = False) -> Path:
    """A conversation that grows evenly. With a clock in its prompt, each turn breaks the cache."""
    folder, rng = scratch / f"recorded-{turns}-{final_bytes}-{has_clock}", random.Random(5)
    folder.mkdir()
    tape, rules = Tape(folder), "\n".join(prose(rng, 12) for _ in range(100))
    chat, each = tape.chat("Weigh everything.", rules), final_bytes // turns
    for turn in range(turns):
        tokens = Tokens(2000 + turn * each // 4, 20)
        if has_clock:
            chat.body["system"] = f"It is minute {turn}.\n{rules}"
            tokens = Tokens(3, 20, 0, tokens.input)
        chat.turn("", [("weigh", {"path": f"{turn}.txt"})], tokens)
        # The call and the framing of its result take about 250 bytes.
        chat.results(prose(rng, each // 3)[: each - 250])
    return Path(tape.path)


def write_recordings(scratch: str) -> None:
    """Writes the recordings that `pages` measures, and prints their paths."""
    for shape in ((100, 4_000_000), (1000, 400_000), (1000, 400_000, True)):
        print(_recording(Path(scratch), *shape))


def pages(scratch: Path) -> None:
    """Writing the page of a large recording, and of a long one."""
    # A child's peak memory starts from its parent's, so this process stays small.
    script = "import sys, benchmarks.runs as runs; runs.write_recordings(sys.argv[1])"
    written = subprocess.check_output([sys.executable, "-c", script, scratch], text=True)
    large, long, with_clock = written.splitlines()
    page = scratch / "recorded.html"
    ((seconds, memory),) = measure([SHELFSCOPE, "show", large, "--html", str(page)], times=1)
    report("the page of 100 turns that end at 4 MB", memory, "MB", 200, f"{seconds:.1f} s")
    for file, how in ((long, "that end at 400 KB"), (with_clock, "that each break the cache")):
        ((seconds, _),) = measure([SHELFSCOPE, "show", file, "--html", str(page)], times=1)
        size = f"{page.stat().st_size / 1e6:.1f} MB"
        report(f"the page of 1,000 turns {how}", seconds, "s", note=size)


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
