"""The Snapshot after a save, made from the one before it. It equals a fresh one, but is quicker.

Most saves touch a few entries whose names nothing else claims. Any other is left to `assemble`.
"""

import operator
from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from shelfscope.core.index import Kind, Standing, index_order
from shelfscope.sources.findings import Finding, in_order
from shelfscope.sources.skills.doc import SkillDoc
from shelfscope.sources.snapshot import Entry, Snapshot
from shelfscope.sources.tools.definitions import ToolDoc
from shelfscope.sources.workspace import Workspace

_MOST_DOCS = 500


class _Side(NamedTuple):
    """What one of two workspaces has and the other has not, or has at another place."""

    docs: set[SkillDoc | ToolDoc]
    findings: list[Finding]


def _only_in(one: Workspace, other: Workspace) -> _Side:
    """The two have one plan. What was not read again is the same object in both."""
    side = _Side(set(), [])
    for shelf, counterpart in zip(one.shelves, other.shelves, strict=True):
        if len(shelf) == len(counterpart):
            side.docs.update(compress(shelf, map(operator.is_not, shelf, counterpart)))
        else:
            kept = set(map(id, counterpart))
            side.docs.update(doc for doc in shelf if id(doc) not in kept)
    for (_, manifest), (_, read) in zip(one.manifests, other.manifests, strict=True):
        if manifest is not read:
            side.docs.update(manifest.tools)
            side.findings.extend(manifest.findings)
    return side


def _as_overflow(doc: SkillDoc | ToolDoc) -> Entry:
    kind: Kind = "tool" if isinstance(doc, ToolDoc) else "skill"
    return Entry(kind, doc.name, Standing.OVERFLOW, doc)


def _is_plain(previous: Snapshot, gone: Sequence[Entry], come: Sequence[Entry]) -> bool:
    """Whether each of these was admitted, or will be, whatever else the workspace holds."""
    view, plan = previous.view, previous.plan
    contested = {entry.name for entry in previous.entries[len(view.listed) :]}
    contested.update(view.doors, ["dev"], (f"mode:{mode}" for mode in plan.modes))
    if any(entry.name in contested or not entry.disclosure for entry in (*gone, *come)):
        return False
    freed, wanted = {entry[:2] for entry in gone}, {entry[:2] for entry in come}
    if len(wanted) < len(come) or (plan.reading_room and wanted != freed):
        return False
    return not any(view.holds(kind, name) for kind, name in wanted - freed)


def reassemble(previous: Snapshot, workspace: Workspace) -> Snapshot | None:
    """`workspace` under the options and servers of `previous`, or None if that takes `assemble`."""
    if workspace.plan != previous.plan or previous.view.namespaces:
        return None
    if any(file.label in previous.live for file, _ in workspace.manifests):
        return None
    old, new = _only_in(previous.workspace, workspace), _only_in(workspace, previous.workspace)
    added = new.docs - old.docs
    gone = [_as_overflow(doc) for doc in old.docs - new.docs]
    come = [_as_overflow(doc) for doc in added]
    if len(gone) + len(come) > _MOST_DOCS or not _is_plain(previous, gone, come):
        return None
    view = previous.view.edited(
        [entry[:2] for entry in gone],
        [doc.tool for doc in added if isinstance(doc, ToolDoc) and doc.tool],
        [(d.entry, d.carried) for d in added if isinstance(d, SkillDoc) and d.entry],
    )
    entries = list(previous.entries[: len(previous.view.listed)])

    def place_of(kind: Kind, name: str) -> int:
        return bisect_left(entries, index_order((kind, name)), key=index_order)

    for entry in gone:
        del entries[place_of(entry.kind, entry.name)]
    for entry in come:
        entries.insert(place_of(entry.kind, entry.name), entry)
    was, now = previous.view.standings, view.standings
    for key in {*(entry[:2] for entry in come), *(key for key, _ in was.items() ^ now.items())}:
        if view.holds(*key):
            at = place_of(*key)
            entries[at] = entries[at]._replace(standing=now.get(key, Standing.OVERFLOW))
    entries += previous.entries[len(previous.view.listed) :]
    stale = {*old.findings, *(finding for entry in gone for finding in entry.doc.findings)}
    findings = [finding for finding in previous.findings if finding not in stale]
    findings += [*new.findings, *(finding for entry in come for finding in entry.doc.findings)]
    growth = sum(entry.doc.size for entry in come) - sum(entry.doc.size for entry in gone)
    return Snapshot(
        view,
        tuple(entries),
        in_order(findings),
        previous.mode,
        previous.options,
        workspace,
        previous.live,
        previous.admitted_bytes + growth,
    )
