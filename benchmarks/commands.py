"""Whole commands, as processes."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.common import BIN, SHELFSCOPE, SIZES, ledger_folder, report, workspace

_WITHOUT_THE_INDEX = ("/usr/bin/env", f"XDG_CACHE_HOME={os.devnull}")
_BARE_LOOP = """
import glob, json, sys
for name in sorted(glob.glob(sys.argv[1] + "/*.jsonl")):
    for line in open(name, "rb"):
        json.loads(line)
"""


def measure(
    *commands: list[str], times: int = 5, may_fail: bool = False
) -> list[tuple[float, float]]:
    """Each command's median seconds and peak megabytes. They take turns, to share the noise."""
    samples: list[list[tuple[float, float]]] = [[] for _ in commands]
    for _ in range(times):
        for command, taken in zip(commands, samples, strict=True):
            started = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status and not may_fail:
                sys.exit(f"{command[:2]} failed")
            taken.append((time.perf_counter() - started, usage.ru_maxrss / 1024))
    return [(median(s for s, _ in taken), max(mb for _, mb in taken)) for taken in samples]


def render(scratch: Path) -> None:
    if not (BIN / "agentskills").exists():
        sys.exit("This needs skills-ref: pip install -e '.[bench]'")
    root = workspace(scratch, 1000, 0)
    reference = [str(BIN / "agentskills"), "to-prompt", *map(str, (root / "skills").iterdir())]
    (ours, _), (theirs, _) = measure([SHELFSCOPE, "render", str(root)], reference, times=15)
    note = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
    report("render, 1,000 skills / agentskills to-prompt", ours / theirs, "x", 0.12, note)


def scale(scratch: Path) -> None:
    roots = [workspace(scratch, size // 2, size // 2) for size in SIZES]
    results = measure(*([SHELFSCOPE, "render", str(root)] for root in roots))
    for size, (seconds, _) in zip(SIZES, results, strict=True):
        report(f"render, {size:,} entries", seconds * 1000, "ms")
    report("render, 10,000 / 1,000 entries", results[2][0] / results[1][0], "x", 12)
    report("render, 10,000 entries: peak memory", results[2][1], "MB", 300)


def check(scratch: Path) -> None:
    small, large = (str(workspace(scratch, skills, 0)) for skills in (1000, 10_000))
    (ours, _), (tenfold, _) = measure(
        [SHELFSCOPE, "check", small], [SHELFSCOPE, "check", large], times=3
    )
    report("check, 10,000 / 1,000 skills", tenfold / ours, "x", 12)
    installed = scratch / "installed"
    shutil.copytree(f"{small}/skills", installed / ".claude/skills")
    for folder, root in (("skills", small), (".claude/skills", str(installed))):
        (ours, _), (agnix, _), (skillsaw, _) = measure(
            [SHELFSCOPE, "check", root],
            [str(BIN / "agnix"), root],
            [str(BIN / "skillsaw"), "lint", root],
            times=7,
            may_fail=True,
        )
        for peer, theirs, most in (("agnix", agnix, 0.5), ("skillsaw", skillsaw, None)):
            note = f"{ours:.2f} against {theirs:.2f} s"
            report(f"check, 1,000 skills in {folder} / {peer}", ours / theirs, "x", most, note)


def ledger(scratch: Path) -> None:
    folder = str(ledger_folder(scratch, 200))
    ours, bare = measure(
        [*_WITHOUT_THE_INDEX, SHELFSCOPE, "runs", folder],
        [sys.executable, "-c", _BARE_LOOP, folder],
        times=3,
    )
    note = f"{ours[0]:.1f} s against {bare[0]:.1f} s"
    report("200 MB ledger, verified and listed / json.loads loop", ours[0] / bare[0], "x", 2, note)
    report("200 MB ledger: peak memory", ours[1], "MB", 250)


def _call_times(command: list[str], params: dict[str, object]) -> list[float]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout

        def send(method: str, **more: object) -> None:
            assert server.stdin
            server.stdin.write(
                json.dumps({"jsonrpc": "2.0", "method": method, **more}).encode() + b"\n"
            )
            server.stdin.flush()

        client = {"name": "benchmark", "version": "0"}
        send(
            "initialize",
            id=0,
            params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        server.stdout.readline()
        send("notifications/initialized")
        times = []
        for n in range(1, 301):
            started = time.perf_counter()
            send("tools/call", id=n, params=params)
            reply = json.loads(server.stdout.readline())
            times.append((time.perf_counter() - started) * 1000)
            assert not reply["result"].get("isError"), reply
        return times


def serve(scratch: Path) -> None:
    program, args = str(BIN / "mcp-server-time"), {"timezone": "UTC"}
    (scratch / "served").mkdir(exist_ok=True)
    (scratch / "served/.mcp.json").write_text(
        json.dumps({"mcpServers": {"time": {"command": program}}})
    )
    direct = median(_call_times([program], {"name": "get_current_time", "arguments": args}))
    wrapped = {"name": "call", "arguments": {"name": "time_get_current_time", "args": args}}
    served = median(
        _call_times([SHELFSCOPE, "serve", "--connect", str(scratch / "served")], wrapped)
    )
    report(
        "time that serve adds to a call",
        served - direct,
        "ms",
        10,
        f"{served:.1f} against {direct:.1f}",
    )
