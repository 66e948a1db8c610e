"""What the left side says of the selected entry or server."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.analysis import standings
from shelfscope.app import look
from shelfscope.app.desk import Desk
from shelfscope.app.lines import Row, field
from shelfscope.core.index import Standing
from shelfscope.core.text import clip, count, size
from shelfscope.core.values import Said, SkillAt
from shelfscope.mcp.launch import as_written
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Entry, Snapshot

_LEAD = 7


def entry_rows(
    desk: Desk, snapshot: Snapshot, entry: Entry, lack: standings.Shortfall | None
) -> Iterator[Row | Text]:
    yield look.line((desk.place(entry.file, entry.line), look.ACCENT))
    reason = standings.reason(snapshot, entry, lack)
    yield look.line(look.word(entry.standing), "  ", reason)
    if entry.standing is Standing.REFUSED:
        fixes = (f.fix for f in snapshot.findings if (f.file, f.message) == (entry.file, entry.why))
        yield field("fix", next(fixes, ""), _LEAD)
        return
    if entry.standing is Standing.HINTED:
        hint, lost, was_cut = standings.hint_loss(snapshot, entry)
        cut = f"cut at {size(hint)} B: " if was_cut else ""
        said = look.line((cut, look.MUTED), (f'"{clip(lost, 300)}"', "yellow"))
        yield field("lost", said if lost else look.line("nothing"), _LEAD)
    sizes = f"{standings.turn_bytes(snapshot, entry):,} each turn, {entry.doc.size:,} in full"
    yield field("bytes", sizes, _LEAD)
    if entry.hash:
        yield field("pin", entry.hash[:24] + "…", _LEAD)
    if entry.admitted:
        found = snapshot.view.expand(entry.name) if entry.kind == "skill" else None
        if isinstance(found, SkillAt):
            expansion = f"SkillAt {found.addr}" + (
                f", package {found.package}" if found.package else ""
            )
        elif isinstance(found, Said):
            expansion = f"Said: its {size(found.text):,} B of text, carried in"
        else:
            expansion = "None (it is a tool)"
        yield field("expand", expansion, _LEAD)
    is_lost = entry.standing in (Standing.BARE, Standing.OVERFLOW)
    yield field("lost" if is_lost else "says", clip(entry.disclosure, 1200), _LEAD)


def server_rows(desk: Desk, spec: ServerSpec) -> Iterator[Row | Text]:
    server, state = desk.connections.servers.get(spec.label), desk.connections.state(spec.label)
    yield look.line((desk.place(spec.file, spec.line), look.ACCENT))
    if server and state == "connected":
        then = f"{count(len(server.tools or ()), 'tool')}. c reconnects or disconnects it."
    else:
        then = "Waiting for its list of tools." if state == "connecting" else "c connects it."
    yield look.line(look.word(state), "  ", then)
    for finding in server.live.findings if server else ():
        yield look.line(look.word(finding.severity), "  ", finding.message, ". ", finding.fix)
    if server and (stderr := server.stderr()):
        yield look.line(("stderr, newest first", look.MUTED))
        yield look.block("\n".join(stderr.splitlines()[::-1][:200]))
    yield from launch_rows(spec)


def launch_rows(spec: ServerSpec) -> Iterator[Row]:
    yield field("url" if spec.url else "runs", as_written(spec), 8)
    for name, pairs in (("env", spec.env), ("headers", spec.headers)):
        if pairs:
            yield field(name, ", ".join(key for key, _ in pairs) + " (values hidden)", 8)
