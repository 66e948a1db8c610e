"""The box below the entry list, which explains the selected entry or server."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from shelfscope.analysis.advice import standings
from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.app.screens.consent import launch_rows
from shelfscope.app.state import State
from shelfscope.base.text import clip, count, size
from shelfscope.catalog.index import Standing
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.entries import Entry
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.mcp.server import Server

_LABEL_WIDTH = 7
_MAX_TEXT = 1200


def _status_rows(state: State, entry: Entry, reason: str, fix: str) -> Iterator[Row | Text]:
    yield styled.line(styled.word(entry.word), "  ", reason)
    if fix:
        yield field("fix", fix, _LABEL_WIDTH)
    yield styled.line((state.location(entry.file, entry.line), styled.ACCENT))


def _lost_row(lost: str, note: str = "") -> Row:
    text = styled.line(styled.muted(note), (f'"{clip(lost, _MAX_TEXT)}"', "yellow"))
    return field("unsent", text, _LABEL_WIDTH)


def host_entry_rows(state: State, entry: Entry) -> Iterator[Row | Text]:
    """An entry's status under a host, with the cause, the fix and what the model gets."""
    reason = f"{entry.cause.reason or 'the model gets all of its description'}."
    yield from _status_rows(state, entry, reason, entry.cause.fix)
    if entry.lost:
        yield _lost_row(entry.lost)
    if entry.shown:
        yield field("text", clip(entry.shown, _MAX_TEXT), _LABEL_WIDTH)


def entry_rows(
    state: State, snapshot: Snapshot, entry: Entry, shortfalls: standings.Shortfalls
) -> Iterator[Row | Text]:
    """The entry's status, its cause and the fix; then its file, its size and its description."""
    if not entry.standing:
        yield from host_entry_rows(state, entry)
        return
    shortfall = shortfalls.of(entry)
    fix = "Shorten an earlier description, or press + to raise the size limit." if shortfall else ""
    reason = standings.reason(snapshot, entry, shortfall)
    yield from _status_rows(state, entry, reason, fix or entry.cause.fix)
    says, lost, cut_note = entry.disclosure, "", ""
    if entry.standing is Standing.HINTED:
        hint, lost, was_cut = standings.hint_loss(snapshot, entry)
        cut_note = f"cut at {size(hint)} B: " if was_cut else ""
    elif entry.standing in (Standing.BARE, Standing.OVERFLOW):
        says, lost = "", entry.disclosure
    if entry.standing is Standing.REFUSED:
        return
    if entry.doc:
        sizes = f"{standings.turn_bytes(entry):,} B each turn, {entry.doc.size:,} B in full"
        yield field("size", sizes, _LABEL_WIDTH)
    if lost:
        yield _lost_row(lost, cut_note)
    if says:
        yield field("text", clip(says, _MAX_TEXT), _LABEL_WIDTH)
    if entry.hash and not state.shows_hashes:
        yield styled.muted("K shows its file hash")
    elif entry.hash:
        yield field("hash", entry.hash[:24] + "…", _LABEL_WIDTH)
        if entry.admitted:
            yield field("expand", _expansion(snapshot, entry), _LABEL_WIDTH)


def _expansion(snapshot: Snapshot, entry: Entry) -> str:
    from shelfscope.catalog.values import Said

    found = snapshot.view.expand(entry.name)
    assert found
    if isinstance(found, Said):
        return f"Said: {size(found.text):,} B of text, returned inline"
    if found.package:
        return f"SkillAt {found.addr}, package {found.package}"
    return f"SkillAt {found.addr}"


def server_rows(state: State, spec: ServerSpec, server: "Server | None") -> Iterator[Row | Text]:
    """A server's state, findings and error output. `server` is None if it is not connected."""
    yield styled.line((state.location(spec.file, spec.line), styled.ACCENT))
    if server is None:
        yield styled.line(styled.word(ServerState.NOT_CONNECTED), "  c connects it.")
    else:
        tools = count(len(server.tools or ()), "tool")
        hints = {
            ServerState.CONNECTED: f"{tools}. i inspects it; c reconnects or disconnects it.",
            ServerState.CONNECTING: "Waiting for its list of tools.",
        }
        hint = hints.get(server.state, "c connects it.")
        yield styled.line(styled.word(server.state), "  ", hint)
        for finding in server.live.findings:
            yield styled.line(styled.word(finding.severity), f"  {finding.message}. {finding.fix}")
        if stderr := server.stderr():
            yield styled.muted("stderr, newest first")
            yield styled.block("\n".join(stderr.splitlines()[::-1][:200]))
    yield from launch_rows(spec)
