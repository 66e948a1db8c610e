"""Transcripts like those that Claude Code records: two generated shapes, and real ones copied."""

import itertools
import json
import random
import re
import uuid
from pathlib import Path

from benchmarks.common import prose

_MODEL = "claude-sonnet-4-5-20250929"
_USAGE = {
    "input_tokens": 10,
    "cache_creation_input_tokens": 900,
    "cache_read_input_tokens": 30_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 900, "ephemeral_1h_input_tokens": 0},
    "output_tokens": 90,
    "service_tier": "standard",
}
# The start of the value under a key such as `id`, `call_id`, `sessionId` or `parentUuid`.
_ID_START = re.compile(rb'("(?:id|uuid|\w+(?:_id|Id|Uuid))": ?")(?:[0-9a-f]{8}(?=-))?')


class _Session:
    """The lines of one generated transcript."""

    def __init__(self, project: Path, number: int) -> None:
        self.id = str(uuid.UUID(int=number))
        self.time = f"2026-01-05T10:{number // 60 % 60:02d}:{number % 60:02d}.000Z"
        self.line_ids = (str(uuid.UUID(int=number << 64 | n)) for n in itertools.count())
        self.lines: list[dict[str, object]] = []
        self._envelope = {"isSidechain": False, "userType": "external", "cwd": str(project)}
        self._envelope |= {"sessionId": self.id, "version": "2.1.358", "gitBranch": "main"}

    def add(self, kind: str, message: dict[str, object], **more: object) -> None:
        parent = self.lines[-1].get("uuid") if self.lines else None
        line = {"parentUuid": parent, **self._envelope, "message": {"role": kind, **message}}
        line |= {**more, "type": kind, "uuid": next(self.line_ids), "timestamp": self.time}
        self.lines.append(line)

    def add_reply(self, key: str, *blocks: dict[str, object]) -> None:
        """Add a line for each block, and then one for a call. Each repeats the usage."""
        call = {"type": "tool_use", "id": f"toolu_{key}", "name": "Read"}
        for block in (*blocks, call | {"input": {"file_path": key}}):
            answer = {"model": _MODEL, "id": f"msg_{key}", "type": "message", "content": [block]}
            answer |= {"stop_reason": None, "stop_sequence": None, "usage": _USAGE}
            self.add("assistant", answer, requestId=f"req_{key}")

    def add_result(self, key: str, text: str, is_error: bool) -> None:
        """Add the result of a call. Claude Code writes its text twice."""
        result = {"type": "tool_result", "tool_use_id": f"toolu_{key}", "content": text}
        message: dict[str, object] = {"content": [result | {"is_error": is_error}]}
        self.add("user", message, toolUseResult={"file": {"content": text}})

    def write(self, folder: Path) -> Path:
        file = folder / f"{self.id}.jsonl"
        lines = [json.dumps(line, separators=(",", ":")) + "\n" for line in self.lines]
        file.write_text("".join(lines))
        return file


def transcript(folder: Path, project: Path, number: int, turns: int) -> Path:
    """A turn is three lines that repeat its usage, and a result of 1 KB.

    Every fourth turn follows a snapshot and a typed message, and every tenth call fails.
    """
    session, text = _Session(project, number), prose(random.Random(number), 150)
    for turn in range(turns):
        key = f"{number:012d}{turn:012d}"
        if turn % 4 == 0:
            snapshot = {"messageId": next(session.line_ids), "trackedFileBackups": {}}
            snapshot["timestamp"] = session.time
            session.lines.append({"type": "file-history-snapshot", "snapshot": snapshot})
            session.add("user", {"content": "Fix the kiln"})
        thinking = {"type": "thinking", "thinking": text[:400], "signature": text[:600]}
        session.add_reply(key, thinking, {"type": "text", "text": text[:200]})
        session.add_result(key, text, is_error=turn % 10 == 9)
    return session.write(folder)


def transcript_of_long_results(folder: Path, project: Path, number: int) -> Path:
    """A transcript of 0.5 MB: 67 turns, each of two assistant lines and a result of 2.5 KB.

    The turns are a minute apart, the runs spread over four weeks, and every tenth call fails.
    """
    session, rng = _Session(project, number), random.Random(number)
    text = "\n".join(prose(rng, 10) for _ in range(40))
    day = f"2026-01-{number % 28 + 1:02d}"
    for turn in range(67):
        session.time = f"{day}T{number % 20 + turn // 60:02d}:{turn % 60:02d}:00.000Z"
        if turn == 0:
            session.add("user", {"content": f"Fix the kiln: {prose(rng, 8)}"})
        key = f"{number:012d}{turn:012d}"
        session.add_reply(key, {"type": "text", "text": text[turn : turn + 300]})
        session.add_result(key, text[turn : turn + 2500], is_error=turn % 10 == 9)
    return session.write(folder)


def copy_of_record(record: Path, folder: Path, number: int, prefix: str = "") -> Path:
    """A copy of a real transcript with ids of its own, so that it counts as another run."""
    file = folder / f"{prefix}{uuid.UUID(int=number)}.jsonl"
    file.write_bytes(_ID_START.sub(rb"\g<1>%08x" % number, record.read_bytes()))
    return file
