"""Generated transcripts, in the shape of those that Claude Code records."""

import itertools
import json
import random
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


def transcript(folder: Path, project: Path, number: int, turns: int) -> Path:
    """A turn is three lines that repeat its usage, and a result that is written twice.

    Every fourth turn follows a snapshot and a typed message, and every tenth call fails.
    """
    session, text = str(uuid.UUID(int=number)), prose(random.Random(number), 150)
    ids = (str(uuid.UUID(int=number << 64 | n)) for n in itertools.count())
    envelope = {"isSidechain": False, "userType": "external", "cwd": str(project)}
    envelope |= {"sessionId": session, "version": "2.1.358", "gitBranch": "main"}
    time = f"2026-01-05T10:{number // 60 % 60:02d}:{number % 60:02d}.000Z"
    lines: list[dict[str, object]] = []

    def add(kind: str, message: dict[str, object], **more: object) -> None:
        parent = lines[-1].get("uuid") if lines else None
        line = {"parentUuid": parent, **envelope, "message": {"role": kind, **message}, **more}
        lines.append(line | {"type": kind, "uuid": next(ids), "timestamp": time})

    for turn in range(turns):
        key = f"{number:012d}{turn:012d}"
        if turn % 4 == 0:
            snapshot = {"messageId": next(ids), "trackedFileBackups": {}, "timestamp": time}
            lines.append({"type": "file-history-snapshot", "snapshot": snapshot})
            add("user", {"content": "Fix the kiln"})
        for block in (
            {"type": "thinking", "thinking": text[:400], "signature": text[:600]},
            {"type": "text", "text": text[:200]},
            {"type": "tool_use", "id": f"toolu_{key}", "name": "Read", "input": {"file_path": key}},
        ):
            answer = {"model": _MODEL, "id": f"msg_{key}", "type": "message", "content": [block]}
            answer |= {"stop_reason": None, "stop_sequence": None, "usage": _USAGE}
            add("assistant", answer, requestId=f"req_{key}")
        result = {"type": "tool_result", "tool_use_id": f"toolu_{key}", "content": text}
        result["is_error"] = turn % 10 == 9
        add("user", {"content": [result]}, toolUseResult={"file": {"content": text}})
    file = folder / f"{session}.jsonl"
    file.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return file
