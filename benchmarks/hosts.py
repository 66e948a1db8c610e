"""Predicting and asking. Asking runs only the hosts under SHELFSCOPE_TEST_NPM, with no network."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.commands import measure
from benchmarks.common import SHELFSCOPE, report, workspace
from benchmarks.terminal import running
from shelfscope.hosts import registry
from shelfscope.hosts.capture import program_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.response import Response, reply
from shelfscope.proxy.addons.script import Received
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in
from shelfscope.sources.file_cache import FileCache
from tests.hosts import real


def predict(scratch: Path) -> None:
    skills = workspace(scratch, 1000, 0)
    for name in registry.names():
        root = scratch / f"predict-{name}"
        shutil.copytree(skills / "skills", root / registry.host(name).skills_folder)
        commands = (
            [SHELFSCOPE, "context", str(root), "--host", name],
            [SHELFSCOPE, "render", str(root)],
        )
        (ours, _), (render, _) = measure(*commands, times=21)
        note = f"{ours * 1000:.0f} ms against {render * 1000:.0f} ms"
        report(f"predicting 1,000 skills for {name} / render", ours / render, "x", 1.5, note)


def ask(scratch: Path) -> None:
    if not real.NPM:
        print("asking: skipped, because SHELFSCOPE_TEST_NPM is not set")
        return
    command = real.isolated(sys.executable, "-m", "benchmarks.hosts", scratch / "asked")
    subprocess.run(command, env=real.environment(), check=True)


def _alone(name: str, place: HostEnvironment) -> float:
    """The seconds that the host takes to send its request, with nothing of ours around it."""
    sent = threading.Event()

    def answer(received: Received) -> Response | None:
        if not received.request.tools:
            return reply(registry.host(name).side_answer)
        sent.set()
        return None

    with tempfile.TemporaryDirectory() as scratch, LoopbackServer() as server:
        server.serve(stand_in(answer))
        start = registry.host(name).start(place, server.url, scratch)
        env = {
            key: value
            for key, value in {**place.variables, **start.env}.items()
            if value is not None
        }
        quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        began = time.perf_counter()
        with subprocess.Popen(
            [program_of(name, place), *start.args], cwd=place.folder, env=env, **quiet
        ) as host:
            sent.wait(60)
            took = time.perf_counter() - began
            # So that it leaves nothing behind for its next start to clear up.
            host.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                host.wait(2)
            host.kill()
    return took


def _ask_inside_the_namespace(root: Path) -> None:
    for name in registry.names():
        file = root / name / registry.host(name).skills_folder / "s0" / "SKILL.md"
        file.parent.mkdir(parents=True)
        file.write_text("---\nname: s0\ndescription: First.\n---\n")
        folder, alone, ours = str(root / name), [], []
        for _ in range(25):
            alone.append(_alone(name, HostEnvironment(folder, FileCache())))
            ours.append(
                measure([SHELFSCOPE, "context", folder, "--host", name, "--ask"], times=1)[0][0]
            )
        note = f"{median(ours):.2f} s against {median(alone):.2f} s"
        # The machine's speed drifts, so each run is held against the one just before it.
        added = median(whole - bare for whole, bare in zip(ours, alone, strict=True))
        report(f"context --ask less {name} alone", added, "s", 0.3, note)
        if name in ("claude-code", "codex"):
            report(
                f"save to captured screen, {name}",
                _save_to_captured(name, folder, file),
                "ms",
                1000,
            )


def _save_to_captured(name: str, folder: str, file: Path) -> float:
    with running(SHELFSCOPE, folder, "--host", name) as terminal:
        for wanted, key in (("predicted", "a"), ("Ask it", "y"), ("captured from", "")):
            terminal.until(wanted)
            terminal.type(key)
        times = []
        for n in range(7):
            terminal.rest(0.5)
            file.write_text(f"---\nname: s0\ndescription: Saved {n}.\n---\n")
            times.append(terminal.until("asking") + terminal.until("captured from"))
        return median(times)


if __name__ == "__main__":
    _ask_inside_the_namespace(Path(sys.argv[1]))
