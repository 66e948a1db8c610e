"""Checking a run against today's Catalog. No call is executed."""

import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from blake3 import blake3

from shelfscope.analysis.changes.word_diff import Piece, marked, word_diff
from shelfscope.base.errors import AxError
from shelfscope.catalog.catalog import CatalogView
from shelfscope.catalog.door_definitions import DOORS
from shelfscope.catalog.entries import SkillPin
from shelfscope.catalog.keys import IdemKey
from shelfscope.catalog.tool_names import ToolNames
from shelfscope.catalog.values import ToolCall
from shelfscope.hosts import registry
from shelfscope.runs.ledger import Ledger
from shelfscope.runs.model import STORE, Call, Run, action_of, key_of, unwrapped
from shelfscope.sources.assemble import assemble
from shelfscope.sources.snapshot import Snapshot

NO_CATALOG_HERE = "there is no Catalog here"
_BATCH = 256
_ENTRY_LINE = re.compile(r"- (?!mode:|dev: ).*|\+\d+ more")


class Today(StrEnum):
    """The status of a recorded call or pin in today's Catalog. `own` is a host's built-in tool."""

    FITS = "fits"
    MISFIT = "misfit"
    ABSENT = "absent"
    NO_CATALOG = "no-catalog"
    OWN = "own"
    SAME = "same"
    CHANGED = "changed"
    GONE = "gone"


class Judged(NamedTuple):
    """Whether a call fits today, and if not why."""

    today: Today
    reason: str = ""


class PinToday(NamedTuple):
    """Whether a skill is as the run had it."""

    name: str
    today: Today


class ReplayedCall(NamedTuple):
    """`tool` is our name for what was called; `no_key` says why `key` is None; `repeats` is the
    earlier position with the same action, whose hash is `action`."""

    call: Call
    tool: str
    key: IdemKey | None
    no_key: str
    repeats: int | None
    today: Today
    reason: str
    action: bytes | None
    is_through_catalog: bool


class Replay(NamedTuple):
    """`resident` is None if the run did not record one, and empty if it is the same today."""

    run: Run
    calls: list[ReplayedCall]
    pins: list[PinToday]
    resident: tuple[Piece, ...] | None

    @property
    def used_catalog(self) -> bool:
        """Whether the run ran on a Catalog. Another's tools may only share names with ours."""
        if self.run.source in (STORE, Ledger.source):
            return True
        return any(each.is_through_catalog for each in self.calls)

    def without_catalog(self) -> "Replay":
        """The result for a folder that has no Catalog, from which nothing can be absent."""
        calls = [
            each._replace(today=Today.NO_CATALOG, reason=NO_CATALOG_HERE)
            if each.today is Today.ABSENT
            else each
            for each in self.calls
        ]
        pins = [
            pin._replace(today=Today.NO_CATALOG) if pin.today is Today.GONE else pin
            for pin in self.pins
        ]
        return self._replace(calls=calls, pins=pins, resident=None)

    def to_json(self) -> dict[str, Any]:
        calls = [
            {
                "seq": v.call.seq,
                "id": v.call.id,
                "name": v.call.name,
                "key": v.key and str(v.key),
                "answered": v.call.answered,
                "failed": v.call.failed,
                "outcome": v.call.result,
                "today": v.today,
                "reason": v.reason or None,
                "tool": v.tool,
                "repeats": v.repeats,
                "duration_ms": v.call.took_ms,
            }
            for v in self.calls
        ]
        return {
            "run": self.run.id,
            "source": self.run.source,
            "verified": self.run.verified,
            "calls": calls,
            "pins": [{"name": name, "today": today} for name, today in self.pins],
            "resident_diff": None if self.resident is None else marked(self.resident),
        }


def as_today(catalog: CatalogView, call: Call, args: Any) -> tuple[str, Any]:
    """The tool and the arguments that a recorded call stands for."""
    return unwrapped(ToolNames.of(catalog).our_name(call.name), args)


def replay(
    run: Run,
    snapshot: Snapshot,
    pause: Callable[[], None] = lambda: None,
    so_far: list[ReplayedCall] | None = None,
) -> Replay:
    """`pause` is called between steps, so that a caller can interrupt by raising.

    Results accumulate in `so_far`. Pass it again with the same Snapshot to skip the calls that are
    already checked, after an interruption or when the run has grown.
    """
    catalog, verdicts = snapshot.view, [] if so_far is None else so_far
    kept = zip(verdicts, run.calls, strict=False)
    verdicts[:] = [
        v if v.call is call else v._replace(call=call) for v, call in kept if v.call.id == call.id
    ]
    first_at = {verdict.action: verdict.call.seq for verdict in reversed(verdicts)}
    our_name = cache(ToolNames.of(catalog).our_name)
    is_host_run = (run.host or run.source) in registry.names()
    for start in range(len(verdicts), len(run.calls), _BATCH):
        pause()
        batch = run.calls[start : start + _BATCH]
        for call, given in zip(batch, run.fetch([call.asked_at for call in batch]), strict=True):
            action = action_of(call, given)
            digest = blake3(action).digest(16) if action and not call.is_unresolved else None
            repeats = first_at.get(digest) if digest else None
            first_at.setdefault(digest, call.seq)
            tool, args = unwrapped(our_name(call.name), given)
            judged = _today(catalog, tool, args)
            # A host's `read` is not our door, and a tool with no MCP prefix is built in.
            if (
                is_host_run
                and not call.name.startswith("mcp_")
                and (judged.today is Today.ABSENT or tool in DOORS)
            ):
                judged = Judged(Today.OWN)
            is_through = _is_through_catalog(catalog, our_name(call.name), call, given)
            keyed = key_of(run, call, action)
            verdicts.append(ReplayedCall(call, tool, *keyed, repeats, *judged, digest, is_through))
    today = dict(catalog.skill_pins())
    return Replay(
        run,
        list(verdicts),
        [_pin_today(pin, today) for pin in run.pins()],
        _resident_diff(run, snapshot),
    )


def _is_through_catalog(catalog: CatalogView, our_name: str, call: Call, given: Any) -> bool:
    """Whether the call went to shelfscope's server, or ran another tool through a door."""
    if "shelfscope" in call.name.lower():
        return True
    tool, _ = unwrapped(our_name, given)
    # An agent may have a `call` of its own, such as one that takes a person's name.
    return tool != our_name and ("args" in given or bool(catalog.tool(tool)))


def _today(catalog: CatalogView, tool: str, args: Any) -> Judged:
    if not catalog.tool(tool):
        return Judged(Today.ABSENT)
    try:
        catalog.resolve_call(ToolCall("", "call", {"name": tool, "args": args}))
    except AxError as error:
        return Judged(Today.MISFIT, error.subject)
    return Judged(Today.FITS)


def _pin_today(pin: SkillPin, today: Mapping[str, str]) -> PinToday:
    if pin.name not in today:
        return PinToday(pin.name, Today.GONE)
    return PinToday(pin.name, Today.SAME if today[pin.name] == pin.hash else Today.CHANGED)


def _resident_diff(run: Run, snapshot: Snapshot) -> tuple[Piece, ...] | None:
    recorded = run.resident()
    if recorded is None:
        return None
    if run.mode and run.mode in snapshot.plan.modes and run.mode != snapshot.mode.name:
        # Another mode's index would differ for no reason that matters.
        snapshot = assemble(
            snapshot.workspace, snapshot.options._replace(mode=run.mode), snapshot.live
        )
    if run.source == STORE:
        return word_diff(recorded, snapshot.view.render())
    return word_diff(_entry_lines(recorded), _entry_lines(snapshot.view.render()))


def _entry_lines(resident: str) -> str:
    """The index's entry lines, which end the segment. The text before them varies by runtime."""
    lines = resident.rstrip("\n").split("\n")
    start = len(lines)
    while start and _ENTRY_LINE.fullmatch(lines[start - 1]):
        start -= 1
    return "".join(line + "\n" for line in lines[start:])
