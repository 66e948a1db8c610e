"""The pytest plug-in beside pytest-recording, on the same 50 tests of 10 turns."""

import os
import random
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import prose, report
from shelfscope.prompts.response import Tokens, reply
from tests.proxy.provider import pointed_at, scripted

_TESTS = """
import anthropic, pytest

client = anthropic.Anthropic(api_key="placeholder")
SYSTEM, TOOLS = {system!r}, {tools!r}

@pytest.mark.{marker}
@pytest.mark.parametrize("order", range(50))
def test_order(order):
    messages = []
    for turn in range(10):
        messages.append(dict(role="user", content=f"Question {{turn}} about order {{order}}."))
        answer = client.messages.create(
            model="m1", max_tokens=99, system=SYSTEM, tools=TOOLS, messages=messages
        )
        messages.append(dict(role="assistant", content=answer.content[0].text))
"""
# Each tool's plug-in, its marker, its flag for recording, and the folder that it writes.
_OURS = ("shelfscope.pytest_plugin", "shelfscope", "--shelfscope-record=all", "recordings")
_THEIRS = ("pytest_recording.plugin", "vcr", "--record-mode=once", "cassettes")


def _seconds(folder: Path, variables: dict[str, str], *args: str) -> float:
    env = {**os.environ, **variables, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    began = time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", *args]
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - began


def _measure(scratch: Path, plugin: str, marker: str, flag: str, output: str) -> tuple[float, int]:
    """The seconds that a replay takes, and the bytes of its files."""
    rng = random.Random(1)
    system = "\n".join(prose(rng, 12) for _ in range(40))
    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    tools = [
        {"name": f"tool_{n}", "description": prose(rng, 20), "input_schema": schema}
        for n in range(6)
    ]
    folder = scratch / f"plugin-{marker}"
    folder.mkdir()
    (folder / "test_shop.py").write_text(_TESTS.format(system=system, tools=tools, marker=marker))
    with scripted(lambda received: reply(prose(rng, 30), (), Tokens(900, 40))) as url:
        _seconds(folder, pointed_at(url), "-p", plugin, flag)
    seconds = min(_seconds(folder, pointed_at(url), "-p", plugin) for _ in range(2))
    return seconds, sum(path.stat().st_size for path in folder.glob(f"{output}/*/*"))


def beside_pytest_recording(scratch: Path) -> None:
    folder = scratch / "plugin-load"
    folder.mkdir()
    (folder / "test_nothing.py").write_text("def test_nothing(): pass\n")
    bare = min(_seconds(folder, {}) for _ in range(5))
    loaded = min(_seconds(folder, {}, "-p", _OURS[0]) for _ in range(5))
    report("plug-in: added by loading it", loaded - bare, "s", 0.3)
    if not find_spec("pytest_recording"):
        print("pytest-recording is not installed: pip install -e '.[bench]'")
        return
    seconds, size = _measure(scratch, *_OURS)
    their_seconds, their_size = _measure(scratch, *_THEIRS)
    note = f"{seconds:.1f} s against {their_seconds:.1f} s"
    report("plug-in: replay time / pytest-recording's", seconds / their_seconds, "x", 1, note)
    note = f"{size:,} bytes against {their_size:,}"
    report("plug-in: size of files / pytest-recording's", size / their_size, "x", 0.2, note)
