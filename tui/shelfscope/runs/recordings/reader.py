"""Reads a recording as runs, by threading its requests."""

import os
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

import msgspec

from shelfscope.base.findings import Severity, Unreadable
from shelfscope.base.jsontext import Record, dig, text_of
from shelfscope.prompts.request import Request, SentTool
from shelfscope.prompts.request_rules import request_findings
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire import WireFormat, format_of, parse_request, read_response
from shelfscope.runs.conversation import Conversation
from shelfscope.runs.jsonl import Reader, parse
from shelfscope.runs.model import RECORDING, RecordedRequest, Run, Turn
from shelfscope.runs.recordings.lines import FORMAT_VERSION, VERSION_KEY, Exchange, Header, unpack
from shelfscope.runs.recordings.pieces import PieceReader
from shelfscope.runs.threads import Threads

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Handle(NamedTuple):
    """What a turn keeps of its exchange. `continues` is the turn whose response it names."""

    exchange: Exchange
    tools: tuple[SentTool, ...]
    continues: "Handle | None"


def _session(exchange: Exchange, body: Record) -> str:
    """The client's own id for its session, by which its transcript is recognised."""
    named = (value for name, value in exchange.headers.items() if "session" in name)
    in_body = re.search(rf"session\D+?({_UUID})", text_of(dig(body, "metadata", "user_id")))
    return next(named, in_body[1] if in_body else "")


def response_of(exchange: Exchange, wire: WireFormat) -> Response:
    """A client may leave once it has the last event, so that alone is no error."""
    response = read_response(wire, unpack(exchange.response), exchange.status or 200)
    is_cut_off = not response.stop_reason and exchange.status < 400
    if exchange.broken and is_cut_off:
        return response._replace(error=ProviderError(exchange.status, "", exchange.broken))
    if is_cut_off and not response.error and "event-stream" in exchange.content_type:
        message = "the stream ended before the response was complete"
        return response._replace(error=ProviderError(exchange.status, "", message))
    return response


class Recording(Reader):
    """Each turn's `request` is the recording's pieces and a Handle."""

    source = RECORDING
    is_from_any_agent = True

    def __init__(self) -> None:
        super().__init__()
        self.pieces = PieceReader()
        self._header = Header(id="", time_ms=0)
        self._threads = Threads(self._start_run)
        self.handles: list[tuple[PieceReader, Handle]] = []
        self._by_response: dict[str, Handle] = {}
        self._tool_lists: dict[int, tuple[SentTool, ...]] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        return VERSION_KEY in record or {"first_piece", "pieces", "request"} <= record.keys()

    def take(self, record: Record, line: bytes) -> None:
        version = record.get(VERSION_KEY)
        if isinstance(version, int) and version > FORMAT_VERSION:
            message = f"it is a recording of format {version}, which is newer than this shelfscope"
            raise Unreadable("not-a-run", message, "Upgrade shelfscope.", self.line)
        try:
            if version is not None:
                # Two recordings may have been joined into one file.
                self._header, self.pieces = msgspec.convert(record, Header), PieceReader()
            else:
                self._add(msgspec.convert(record, Exchange))
        except (msgspec.MsgspecError, ValueError, zlib.error) as error:
            self._skip_turn(f"the line is damaged ({error})")

    def _skip_turn(self, why: str, fix: str = "The other turns are still shown.") -> None:
        self.skip("(bad line)")
        self.report(Severity.WARNING, "bad-line", f"{why}, so its turn is skipped", fix)

    def _add(self, exchange: Exchange) -> None:
        self.pieces.add(exchange.first_piece, exchange.pieces)
        exchange.pieces = []
        raw = self.pieces.body(exchange.request)
        if raw is None:
            return self._skip_turn("part of the request was on a line that is damaged or missing")
        body = parse(raw)
        if body is None:
            return self._skip_turn("the request's body is not a JSON object", "Fix the agent.")
        wire = format_of(body, exchange.path)
        request, response = wire.parse_request(body, exchange.path), response_of(exchange, wire)
        tools = self._tool_lists.setdefault(
            hash((*(t.text for t in request.tools),)), request.tools
        )
        handle = Handle(exchange, tools, self._by_response.get(request.previous_response_id or ""))
        self._by_response[response.id or "\0"] = handle
        turn = Turn(
            "",
            self.line,
            exchange.time_ms,
            request=len(self.handles),
            answered_by=self._header.answered_by,
            first_byte_ms=exchange.first_byte_ms,
            duration_ms=exchange.duration_ms,
        )
        self.handles.append((self.pieces, handle))
        session = _session(exchange, body)
        conversation = self._threads.add(turn, request, response, session).conversation
        conversation.run.host = exchange.host or None
        conversation.run.session = session
        if not self.summary_only:
            found = request_findings(request, body, wire)
            conversation.report(each._replace(file=self.file, line=self.line) for each in found)
        return None

    def _start_run(self, turn: Turn) -> Conversation:
        header = self._header
        run = self.draft(str(uuid5(NAMESPACE_URL, ascii((header.id or self.file, self.line)))))
        run.started = min(max(turn.time_ms or 0, 0), 1e13) / 1000
        # A relative workspace starts at the recording's own folder, so both can be moved together.
        beside = os.path.dirname(self.file)
        workspace = header.workspace and os.path.normpath(os.path.join(beside, header.workspace))
        run.workspace = workspace
        run.program = header.program
        return Conversation(run)

    def request(self, number: int) -> RecordedRequest | None:
        return _request(*self.handles[number])

    def tools(self, number: int) -> Sequence[SentTool] | None:
        return self.handles[number][1].tools or None


def handles_of(run: Run) -> list[tuple[PieceReader, Handle]]:
    """The exchange of each turn of a recorded run."""
    assert isinstance(run.contents, Recording)
    return [run.contents.handles[turn.request or 0] for turn in run.turns]


def _parsed(pieces: PieceReader, exchange: Exchange) -> tuple[bytes, Request, WireFormat]:
    raw = pieces.body(exchange.request) or b""
    body = parse(raw) or {}
    return raw, parse_request(body, exchange.path), format_of(body, exchange.path)


def _request(pieces: PieceReader, handle: Handle) -> RecordedRequest:
    """The earlier messages that the provider holds are put back, from the turns that had them."""
    raw, request, _ = _parsed(pieces, handle.exchange)
    earlier, oldest, history = handle.continues, request, []
    while earlier:
        _, oldest, wire = _parsed(pieces, earlier.exchange)
        # `instructions` apply to one response only.
        said = [
            block for block in oldest.blocks if block.message is not None or block.role != "system"
        ]
        history.append([*said, *response_of(earlier.exchange, wire).blocks])
        earlier = earlier.continues
    if history:
        own = [b for b in request.blocks if b.role == "system" and b.message is None]
        blocks = [block for turn in reversed(history) for block in turn]
        request = request._replace(
            blocks=(*own, *blocks, *request.blocks[len(own) :]),
            previous_response_id=oldest.previous_response_id,
        )
    exchange = handle.exchange
    return RecordedRequest(request, raw=raw, path=exchange.path, headers=exchange.headers)
