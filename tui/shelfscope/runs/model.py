"""A run and its calls, wherever they were recorded."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from shelfscope.core.errors import AxError
from shelfscope.core.jsontext import pretty
from shelfscope.core.keys import IdemKey
from shelfscope.core.values import SkillPin, ToolCall
from shelfscope.sources.findings import Finding

STORE = "store"
_SKILL_ARGUMENTS = {"Skill": ("skill", "command"), "read": ("path",)}


@dataclass(slots=True)
class Call:
    """A call less its arguments and answer, which `Run.details` fetches when they are wanted.

    `asked_at` and `answered_at` mean something only to the reader that made the call. `reaches` is
    the tool or path that a door was given.
    """

    seq: int
    id: str
    name: str
    reaches: str | None = None
    asked_at: Any = None
    answered_at: Any = None
    answered: bool = False
    failed: bool = False
    refused: bool = False
    time_ms: float | None = None
    took_ms: float | None = None

    @property
    def result(self) -> str:
        if not self.answered:
            return "no answer"
        return "refused" if self.refused else "failed" if self.failed else "answered"


class Detail(NamedTuple):
    args: Any
    answer: Any = None
    error: Any = None


@dataclass(eq=False)
class Run:
    """`source` is `store`, `sprawling`, `claude-code` or `codex`. `started` is in Unix seconds."""

    id: str
    source: str
    file: str
    details: Callable[[Sequence[Call]], list[Detail]]
    started: float = 0.0
    about: str = ""
    mode: str | None = None
    workspace: str | None = None
    calls: list[Call] = field(default_factory=list)
    pins: tuple[SkillPin, ...] = ()
    resident: Callable[[], str | None] = lambda: None
    problems: list[Finding] = field(default_factory=list)
    passed_over: dict[str, int] = field(default_factory=dict)

    @property
    def identity(self) -> tuple[str, str]:
        """It outlasts reading the run again. Two files may hold runs with one id."""
        return self.id, self.file

    @property
    def verified(self) -> bool:
        return not any(problem.code == "broken-chain" for problem in self.problems)


def when(run: Run) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))


def unwrapped(name: str, args: Any) -> tuple[str, Any]:
    """The tool and arguments inside a `call` that names one, unchecked. Others stay as they are."""
    if name == "call" and isinstance(args, dict) and isinstance(args.get("name"), str):
        return args["name"], args.get("args", {})
    return name, args


def reaches(name: str, args: object) -> str | None:
    """What a call opens or runs, if it is to a door or to a host's tool for skills."""
    if not isinstance(args, dict):
        return None
    door = name.rpartition("__")[2]
    for key in ("name",) if door == "call" else _SKILL_ARGUMENTS.get(door, ()):
        if isinstance(value := args.get(key), str):
            return value
    return None


def action_of(call: Call, args: object) -> bytes | None:
    try:
        return ToolCall(call.id, call.name, args).action()
    except AxError:
        return None


def key_of(run: Run, call: Call, action: bytes | None) -> tuple[IdemKey | None, str]:
    """The call's key, or why it has none."""
    if call.refused or action is None:
        return None, "it was refused, so it claimed nothing" if call.refused else "it is not JSON"
    if run.source != STORE and b"secret:redacted/" in action:
        return None, "its arguments were redacted after the key was made"
    try:
        return IdemKey.derive(UUID(run.id), call.seq, action), ""
    except ValueError:
        return None, "its run's id is not a UUID"


def answer_text(answer: object) -> str:
    """An answer for a person. Of an MCP result, text is shown and other content summarised."""
    blocks = answer.get("content") if isinstance(answer, dict) else answer
    if not isinstance(blocks, list) or not all(isinstance(b, dict) and "type" in b for b in blocks):
        return answer if isinstance(answer, str) else pretty(answer)
    parts = [_block_text(block) for block in blocks]
    if isinstance(answer, dict) and answer.get("structuredContent") is not None:
        parts.append("structured: " + pretty(answer["structuredContent"]))
    return "\n".join(parts) or "(no content)"


def _block_text(block: dict[str, Any]) -> str:
    if isinstance(block.get("text"), str):
        return str(block["text"])
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    facts = [str(inner[key]) for key in ("uri", "mimeType") if inner.get(key)]
    if isinstance(data := inner.get("data") or inner.get("blob"), str):
        facts.append(f"{len(data.rstrip('=')) * 3 // 4:,} bytes")
    summary = f"[{', '.join([str(block['type']), *facts])}]"
    return f"{summary}\n{inner['text']}" if isinstance(inner.get("text"), str) else summary
