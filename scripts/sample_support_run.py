"""Records the sample's support agent against the demo's model. Run it after changing either.

The recording remembers its sources. Its dates are moved, and nothing in it names this machine.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from shelfscope.analysis.edits.remember_sources import RememberSources
from shelfscope.app.demo_model import support_model
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.addons.script import Script
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.session import Session
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.sources.file_cache import FileCache

SAMPLE = Path(__file__).resolve().parents[1] / "sample_shelves"
COMMAND = ["python3", "support.py", "My mug arrived broken, order 41"]
# An hour before the sample's other recording, so that the app still opens on that one.
START_MS = 1_796_209_200_000


def record(scratch: str) -> list[dict[str, Any]]:
    """The lines of a new recording. It is made in a copy, so that it names no commit."""
    folder = shutil.copytree(SAMPLE / "support", Path(scratch, "support"))
    out = Path(scratch, "run.jsonl")
    variables = {"HOME": str(Path(scratch, "home")), "PATH": os.path.dirname(sys.executable)}
    host_env = HostEnvironment(str(folder), FileCache(), variables)
    writer = RecordingWriter(
        str(folder), "support.py", Answerer.SCRIPTED, str(out), is_linked=False
    )
    with writer, RememberSources(writer, host_env, COMMAND), LoopbackServer() as server:
        server.serve(SessionHandler(Session([Script(support_model), Save(writer)])))
        model = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "placeholder"}
        subprocess.run(COMMAND, cwd=folder, env=variables | model, check=True)
    return [json.loads(line) for line in out.read_text("utf-8").splitlines()]


def with_dates_moved(value: Any, by_ms: int) -> Any:
    if isinstance(value, list):
        return [with_dates_moved(item, by_ms) for item in value]
    if not isinstance(value, dict):
        return value
    moved = {key: with_dates_moved(item, by_ms) for key, item in value.items()}
    for key in ("time_ms", "since_ms"):
        if moved.get(key):
            moved[key] += by_ms
    return moved


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        lines = record(scratch)
    header, *rest = with_dates_moved(lines, START_MS - lines[0]["time_ms"])
    header |= {"workspace": "../support"}
    for line in rest:
        if "request" in line:
            line |= {"answered_by": Answerer.SCRIPTED, "upstream": "", "headers": {}}
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in (header, *rest))
    if scratch in text or sys.prefix in text:
        sys.exit("The recording names a path of this machine, so it was not saved.")
    (SAMPLE / "runs/support.jsonl").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
