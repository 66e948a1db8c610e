"""A keystroke in the filter of the Runs pane, with 10,000 runs listed."""

import asyncio
import contextlib
import gc
import json
import random
import time
from pathlib import Path
from statistics import median
from uuid import UUID

from textual import events

from benchmarks.common import WORDS, prose, report
from shelfscope.app.main import Shelfscope
from shelfscope.app.start import Start
from shelfscope.sources.snapshot import Options

_RUNS = 10_000


def _write_transcripts(project: Path) -> None:
    """One short Claude Code session for each run, in the scratch HOME."""
    rng = random.Random(4)
    name = "".join(letter if letter.isalnum() else "-" for letter in str(project))
    folder = Path.home() / ".claude/projects" / name
    folder.mkdir(parents=True)
    for n in range(_RUNS):
        session = str(UUID(int=rng.getrandbits(128)))
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_790_000_000 + n * 600))
        shared = {"sessionId": session, "cwd": str(project), "timestamp": when, "version": "2.0.0"}
        answer = {
            "id": f"msg_{n}",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": [{"type": "text", "text": "Done."}],
            "usage": {"input_tokens": rng.randint(100, 9000), "output_tokens": 50},
        }
        ask = {"role": "user", "content": prose(rng, 12)}
        lines = [
            {"type": "user", "uuid": f"u{n}", "parentUuid": None, "message": ask},
            {"type": "assistant", "uuid": f"a{n}", "parentUuid": f"u{n}", "message": answer},
        ]
        text = "".join(json.dumps(shared | line) + "\n" for line in lines)
        (folder / f"{session}.jsonl").write_text(text)


async def _keystrokes(project: Path) -> list[float]:
    """The CPU time of the app's thread for each key, up to the drawn screen, in milliseconds."""
    app = Shelfscope(Start((str(project),), Options(), pane="runs"))
    times = []
    async with app.run_test(size=(140, 40)) as pilot:
        pane = await app.show_pane("runs")
        while len(pane.found.rows) < _RUNS or pane.found.progress:
            await asyncio.sleep(0.2)
        await pilot.press("down", "slash")
        # The commonest word is in most titles, so its letters leave the most rows.
        for typed in (f"{WORDS[0]} {WORDS[1]}", f"a {WORDS[300]}"):
            for key in [*typed, *["backspace"] * len(typed)]:
                before = pane.browser.runs.words
                started = time.thread_time()
                app.post_message(events.Key(key, key if len(key) == 1 else None))
                while pane.browser.runs.words == before:
                    await asyncio.sleep(0.01)
                await asyncio.sleep(0.15)
                times.append((time.thread_time() - started) * 1000)
    app.controllers.workspace.live.close()
    return times


def keystroke(scratch: Path) -> None:
    project = scratch / "many-runs"
    project.mkdir()
    _write_transcripts(project)
    thresholds = gc.get_threshold()
    # The `shelfscope` command sets these for the app.
    gc.set_threshold(200_000, 20, 100)
    with contextlib.chdir(project):
        times = asyncio.run(_keystrokes(project))
    gc.set_threshold(*thresholds)
    what = f"a keystroke in the filter of {_RUNS:,} runs"
    report(f"{what}, median", median(times), "ms", 50, "CPU time")
    report(f"{what}, worst", max(times), "ms", 50, f"of {len(times)} keys")
