"""What the left side says of the selected entry or server."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from shelfscope.analysis.advice import standings
from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.app.state import State
from shelfscope.app.widgets.list_sides import Side
from shelfscope.core.index import Standing
from shelfscope.core.text import clip, count, size
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.entries import Entry
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.config_rows import as_written
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.mcp.server import Server

_LEAD = 7


def detail_rows(
    state: State, side: Side, chosen: Entry | ServerSpec, server: "Server | None"
) -> Iterator[Row | Text]:
    """`server` is the chosen one's connection, if it is a server and has one."""
    if isinstance(chosen, ServerSpec):
        return _server_rows(state, chosen, server)
    if not chosen.standing:
        return account_rows(state, chosen)
    return _entry_rows(state, side.snapshot, chosen, side.shortfalls.of(chosen))


def _entry_rows(
    state: State, snapshot: Snapshot, entry: Entry, lack: standings.Shortfall | None
) -> Iterator[Row | Text]:
    """What became of the entry and what to do, then where it is defined and what it costs."""
    yield styled.line(styled.word(entry.state), "  ", standings.reason(snapshot, entry, lack))
    place = styled.line((state.place(entry.file, entry.line), styled.ACCENT))
    if entry.standing is Standing.REFUSED:
        yield from (field("fix", entry.cause.fix, _LEAD), place)
        return
    if entry.standing is Standing.HINTED:
        hint, lost, was_cut = standings.hint_loss(snapshot, entry)
        cut = f"cut at {size(hint)} B: " if was_cut else ""
        said = styled.line((cut, styled.MUTED), (f'"{clip(lost, 300)}"', "yellow"))
        yield field("lost", said if lost else styled.line("nothing"), _LEAD)
    if lack:
        yield field("fix", "Shorten an earlier description, or raise the ceiling (+).", _LEAD)
    yield place
    assert entry.doc
    sizes = f"{standings.turn_bytes(entry):,} each turn, {entry.doc.size:,} in full"
    yield field("bytes", sizes, _LEAD)
    is_lost = entry.standing in (Standing.BARE, Standing.OVERFLOW)
    yield field("lost" if is_lost else "says", clip(entry.disclosure, 1200), _LEAD)
    if entry.hash and not state.shows_hashes:
        yield styled.muted("K shows its pin, the hash of its file")
    elif entry.hash:
        yield field("pin", entry.hash[:24] + "…", _LEAD)
        if entry.admitted:
            yield field("expand", _expansion(snapshot, entry), _LEAD)


def _expansion(snapshot: Snapshot, entry: Entry) -> str:
    from shelfscope.core.values import Said

    found = snapshot.view.expand(entry.name)
    assert found
    if isinstance(found, Said):
        return f"Said: its {size(found.text):,} B of text, carried in"
    if found.package:
        return f"SkillAt {found.addr}, package {found.package}"
    return f"SkillAt {found.addr}"


def _server_rows(state: State, spec: ServerSpec, server: "Server | None") -> Iterator[Row | Text]:
    """A server's state, its faults and its stderr. `server` is None if it is not connected."""
    yield styled.line((state.place(spec.file, spec.line), styled.ACCENT))
    if server is None:
        yield styled.line(styled.word(ServerState.NOT_CONNECTED), "  c connects it.")
    else:
        tools = count(len(server.tools or ()), "tool")
        then = {
            ServerState.CONNECTED: (
                f"{tools}. i shows all of it, and its log; c reconnects or disconnects it."
            ),
            ServerState.CONNECTING: "Waiting for its list of tools.",
        }
        yield styled.line(styled.word(server.state), "  ", then.get(server.state, "c connects it."))
        for finding in server.live.findings:
            yield styled.line(styled.word(finding.severity), f"  {finding.message}. {finding.fix}")
        stderr = server.stderr()
        if stderr:
            yield styled.muted("stderr, newest first")
            yield styled.block("\n".join(stderr.splitlines()[::-1][:200]))
    yield from launch_rows(spec)


def launch_rows(spec: ServerSpec) -> Iterator[Row]:
    """What connecting would run or reach, with no secret in it."""
    yield field("url" if spec.url else "runs", as_written(spec), 8)
    for name, pairs in (("env", spec.env), ("headers", spec.headers)):
        if pairs:
            yield field(name, ", ".join(key for key, _ in pairs) + " (values hidden)", 8)


def account_rows(state: State, entry: Entry) -> Iterator[Row | Text]:
    """What a host made of an entry, and what to do about it."""
    reason, fix = entry.cause.reason, entry.cause.fix
    yield styled.line(
        styled.word(entry.status), "  ", f"{reason or 'the model gets all of its description'}."
    )
    if fix:
        yield field("fix", fix, _LEAD)
    yield styled.line((state.place(entry.file, entry.line), styled.ACCENT))
    if entry.shown:
        yield field("says", clip(entry.shown, 1200), _LEAD)
    if entry.lost:
        yield field("lost", styled.line((clip(entry.lost, 1200), "yellow")), _LEAD)
