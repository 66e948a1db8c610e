"""Turns the exchanges that were selected into a scrubbed recording, and writes it."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, uuid5

import msgspec
from msgspec.structs import replace

from shelfscope.analysis.edits.old_sources import sources_of_run
from shelfscope.analysis.export.portable_sources import portable
from shelfscope.analysis.export.selection import Selection, select_run, select_turn
from shelfscope.base.errors import invalid
from shelfscope.base.files import OutputKind, check_output, head_of, write_output
from shelfscope.base.redaction import Scrubber, with_strings
from shelfscope.base.text import count
from shelfscope.prompts.wire import format_of, is_turn, parse_request
from shelfscope.runs.exchange import Exchange, StoredExchange
from shelfscope.runs.model import RECORDING, Run
from shelfscope.runs.recordings.lines import ForkPoint, Header
from shelfscope.runs.recordings.packing import Packer
from shelfscope.runs.recordings.scrubbing import BodyScrubber
from shelfscope.runs.recordings.sources import SourcesLine
from shelfscope.runs.recordings.writer import exchange_line
from shelfscope.sources.redact_settings import patterns_for

# An export's header starts like this. A recording that `record` wrote may be the only copy of its
# runs, so it is never written over.
_START = b'{"exported":true,'
EXPORT = OutputKind("run's export", lambda file: head_of(file).startswith(_START), 0o600)


class Exported(NamedTuple):
    """What an export holds."""

    runs: int
    turns: int
    # How many different secrets and matches were hidden, or None if it was not scrubbed.
    hidden: int | None
    # How many requests that are no turn were left out, because they may be another run's.
    left_out: int

    def notice(self, file: str) -> str:
        """What to tell the user."""
        text = f"Wrote {count(self.turns, 'turn')} of {count(self.runs, 'run')} to {file}."
        if self.hidden is None:
            text += " It is not scrubbed."
        else:
            text += f" Redacted {count(self.hidden, 'secret')}. Read it before you share it."
        if self.left_out:
            text += (
                f" Left out {count(self.left_out, 'other request')}, such as for embeddings, that"
                " may be another conversation's. If a replay asks for one, record this run alone."
            )
        return text


def export_run(
    run: Run,
    file: str,
    folder: str,
    turn: int | None = None,
    is_redacted: bool = True,
    stays_in_project: bool = False,
) -> Exported:
    """Write a run with its sub-agents to `file`, or only its `turn`, which becomes turn 0.

    The `[redact]` patterns of `folder` and of the run's own folder apply. An export's sources are
    looked for in the folder where it is opened. If it `stays_in_project`, they are looked for at
    the same place from `file` as now. Raises an AxError, and then nothing was written.
    """
    if os.path.exists(file) and os.path.exists(run.file) and os.path.samefile(file, run.file):
        subject = f"{file} is the file that the run is read from"
        raise invalid("export the run", subject, "Give the name of a new file.")
    check_output(file, EXPORT)
    selection = select_run(run) if turn is None else select_turn(run, turn)
    workspace = run.workspace or os.path.abspath(folder)
    scrubber = Scrubber(patterns_for(workspace, folder)) if is_redacted else None
    ids = _ids(selection, turn)
    header = Header(
        id=str(uuid5(NAMESPACE_URL, ascii((run.id, turn)))),
        time_ms=round(run.started * 1000),
        program=run.program,
        earlier=[ids[stored] for stored in selection.earlier],
        owns_history=run.source != RECORDING,
    )
    if turn is None and run.is_fork and run.parent:
        header.forked_from = ForkPoint(run.parent, run.forked_at or 0)
    if stays_in_project:
        holder = os.path.dirname(os.path.abspath(file))
        is_here = os.path.isdir(workspace)
        from_file = os.path.relpath(workspace if is_here else folder, holder)
        header.workspace = from_file.replace(os.sep, "/")
    lines = [
        _START + _json(header).encode().removeprefix(b"{"),
        *_exchange_lines(selection, ids, scrubber),
        *_sources_lines(selection, turn, workspace, scrubber),
    ]
    write_output(file, b"".join(line + b"\n" for line in lines), EXPORT)
    turns = sum(len(each.turns) for each in selection.runs) if turn is None else 1
    hidden = len(scrubber.found) if scrubber else None
    return Exported(len(selection.runs), turns, hidden, selection.left_out)


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value, str_keys=True), separators=(",", ":"))


def _ids(selection: Selection, turn: int | None) -> dict[StoredExchange, str]:
    """The id of each exchange. A run is named after its first, but a log's exchanges have none."""
    ids = {stored: stored.exchange.id for stored in selection.exchanges}
    for run in selection.runs:
        if not turn and (first := run.exchange_at(run.turns[0])):
            ids[first] = run.id
    return ids


def _bodies(stored: StoredExchange) -> tuple[bytes, bytes | None]:
    request = stored.raw_request()
    if request is None:
        subject = "part of one of its requests was on a line that is damaged or missing"
        recovery = "Export a turn that is whole with RUN@N, or share a page with `show --html`."
        raise invalid("export the run", subject, recovery)
    return request, stored.raw_response()


def _exchange_lines(
    selection: Selection, ids: dict[StoredExchange, str], scrubber: Scrubber | None
) -> Iterator[bytes]:
    """The pieces are packed anew, so that none comes from a line that is not exported."""
    if scrubber:
        # A secret that is recognised only in a late turn must be hidden in the early ones too.
        learner = BodyScrubber(scrubber)
        for request, response in map(_bodies, selection.exchanges):
            learner.request(request)
            learner.response(response or b"")
    bodies, packer = BodyScrubber(scrubber) if scrubber else None, Packer()
    is_log = selection.runs[0].source != RECORDING
    for number, stored in enumerate(selection.exchanges):
        request, response = _bodies(stored)
        exchange = _as_recorded(stored, response) if is_log else stored.exchange
        exchange = replace(exchange, id=ids[stored])
        if scrubber and bodies:
            request, response = bodies.request(request), response and bodies.response(response)
            exchange = _scrubbed(exchange, scrubber)
        yield exchange_line(packer, number, exchange, request, response)


def _scrubbed(exchange: Exchange, scrubber: Scrubber) -> Exchange:
    return replace(
        exchange,
        upstream=scrubber.scrub(exchange.upstream, ""),
        path=scrubber.scrub(exchange.path, ""),
        headers={name: scrubber.scrub(value, name) for name, value in exchange.headers.items()},
        broken=scrubber.scrub(exchange.broken, ""),
    )


def _as_recorded(stored: StoredExchange, response: bytes | None) -> Exchange:
    """A log's exchange, with the path, status and content type that a replay needs."""
    exchange, body = stored.exchange, stored.body()
    if exchange.content_type:
        # A cassette has them all, and also holds requests that are no turn.
        return exchange
    path = urlsplit(exchange.path).path
    if body and not is_turn(exchange.method, path):
        path = format_of(body.value).encode_request(parse_request(body.value))[0]
    if response is None:
        return replace(exchange, path=path)
    is_whole = response.lstrip().startswith((b"{", b"["))
    content_type = "application/json" if is_whole else "text/event-stream"
    return replace(exchange, path=path, status=exchange.status or 200, content_type=content_type)


def _sources_lines(
    selection: Selection, turn: int | None, workspace: str, scrubber: Scrubber | None
) -> Iterator[bytes]:
    def hide(text: str) -> str:
        return scrubber.scrub(text, "text") if scrubber else text

    for run in selection.runs:
        if sources := sources_of_run(run, None if turn is None else [turn], hide):
            line = _json(SourcesLine(portable(sources, workspace)))
            yield (with_strings(line, scrubber.scrub) if scrubber else line).encode()
