"""A run and its calls, wherever they were recorded."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from shelfscope.core.errors import AxError
from shelfscope.core.jsontext import pretty
from shelfscope.core.keys import IdemKey
from shelfscope.core.values import SkillPin, ToolCall
from shelfscope.sources.findings import Finding

STORE = "store"
_SKILL_ARGUMENTS = {"Skill": ("skill", "command"), "read": ("path",)}


class CallResult(StrEnum):
    """What came of a recorded call."""

    ANSWERED = "answered"
    FAILED = "failed"
    REFUSED = "refused"
    NO_ANSWER = "no answer"


class Call(NamedTuple):
    """A call less its arguments and answer, which `Run.details` fetches when they are wanted.

    `asked_at` and `answered_at` mean something only to the reader that made the call. `reaches` is
    the tool or path that a door was given.
    """

    seq: int
    id: str
    name: str
    reaches: str | None = None
    asked_at: Any = None
    time_ms: float | None = None
    refused: bool = False
    answered_at: Any = None
    answered: bool = False
    failed: bool = False
    took_ms: float | None = None

    @property
    def result(self) -> CallResult:
        if not self.answered:
            return CallResult.NO_ANSWER
        if self.refused:
            return CallResult.REFUSED
        return CallResult.FAILED if self.failed else CallResult.ANSWERED


class Detail(NamedTuple):
    """What a call sent, and what came back."""

    args: Any
    answer: Any = None
    error: Any = None


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it stood when it was read. `source` is its format, `started` in Unix seconds."""

    id: str
    source: str
    file: str
    details: Callable[[Sequence[Call]], list[Detail]]
    started: float = 0.0
    about: str = ""
    mode: str | None = None
    workspace: str | None = None
    calls: tuple[Call, ...] = ()
    pins: tuple[SkillPin, ...] = ()
    resident: Callable[[], str | None] = lambda: None
    problems: tuple[Finding, ...] = ()
    passed_over: tuple[tuple[str, int], ...] = ()

    @property
    def identity(self) -> tuple[str, str]:
        """It outlasts reading the run again. Two files may hold runs with one id."""
        return self.id, self.file

    @property
    def verified(self) -> bool:
        return not any(problem.code == "broken-chain" for problem in self.problems)


def when(run: Run) -> str:
    """When the run started, in local time."""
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
    """The bytes that the call's key is derived from, if it has any."""
    try:
        return ToolCall(call.id, call.name, args).action()
    except AxError:
        return None


class Keyed(NamedTuple):
    """A call's key, or why it has none."""

    key: IdemKey | None
    why_not: str = ""


def key_of(run: Run, call: Call, action: bytes | None) -> Keyed:
    """Keys are not recorded, so this derives the call's again."""
    if call.refused:
        return Keyed(None, "it was refused, so it claimed nothing")
    if action is None:
        return Keyed(None, "it is not JSON")
    if run.source != STORE and b"secret:redacted/" in action:
        return Keyed(None, "its arguments were redacted after the key was made")
    try:
        return Keyed(IdemKey.derive(UUID(run.id), call.seq, action))
    except ValueError:
        return Keyed(None, "its run's id is not a UUID")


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
