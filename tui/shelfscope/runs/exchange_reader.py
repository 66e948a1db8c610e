"""Turns exchanges into runs. The readers of recordings and of logs only supply the exchanges."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shelfscope.base.jsontext import Record, dig, text_of
from shelfscope.prompts.estimates import with_estimate
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.request_rules import request_findings, was_accepted
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import WireFormat, format_of, parse_request
from shelfscope.prompts.wire.content import ContentReader
from shelfscope.runs.draft import Draft
from shelfscope.runs.exchange import Body, Exchange, StoredExchange, response_of
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.model import Answerer, RecordedRequest, Turn
from shelfscope.runs.threads.sorting import Threads

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DAMAGED = "the text that only a damaged line held"
_LATEST_TIME_MS = 1e13


class _Kept(NamedTuple):
    """What is kept of one turn, to give its request later."""

    stored: StoredExchange
    tools: tuple[SentTool, ...] | None
    answer: tuple[Block, ...]
    # The number of the request whose response this one names as `previous_response_id`, or of the
    # one before it in its `conversation`.
    continues: int | None


class _Held(NamedTuple):
    """The conversation that a provider holds once it has answered the request `number`."""

    number: int
    blocks: tuple[Block, ...]
    # Set if its start is in a response that the file does not have.
    previous_response_id: str | None
    has_gaps: bool


def _session(exchange: Exchange, body: Record) -> str:
    """The client's own id for its session, by which its transcript is recognised."""
    named = (value for name, value in exchange.headers.items() if "session" in name)
    in_body = re.search(rf"session\D+?({_UUID})", text_of(dig(body, "metadata", "user_id")))
    return next(named, in_body[1] if in_body else "")


def _is_instructions(block: Block) -> bool:
    """Whether this is a separate system prompt, which applies to one response only."""
    return block.role == "system" and block.message is None


class ExchangeReader(Reader):
    """A reader of a format that is a list of exchanges. It calls `add_exchange` for each."""

    is_from_any_agent = True
    # Whether the messages that a conversation's first request repeats are part of its run.
    owns_history = False

    def __init__(self) -> None:
        super().__init__()
        self._content = ContentReader()
        self._threads = Threads(self._start_run, self.owns_history)
        self._kept: list[_Kept] = []
        self._others: list[StoredExchange] = []
        self._by_response: dict[str, int] = {}
        # For each conversation that a provider holds, the latest request that it answered.
        self._by_conversation: dict[str, int] = {}
        self._tool_lists: dict[tuple[str, ...], tuple[SentTool, ...]] = {}
        self._last_held: _Held | None = None

    def new_run(self, first: Exchange) -> Draft:
        """The run for a conversation that starts with this exchange."""
        raise NotImplementedError

    def add_exchange(
        self,
        stored: StoredExchange,
        body: Body,
        response_body: bytes | None,
        line_of: Callable[[str], int] | None = None,
    ) -> None:
        """Make an exchange a turn. `line_of` gives the line of a pointer into the request."""
        exchange, number = stored.exchange, len(self._kept)
        wire, request, response = self._keep(stored, body, response_body)
        if response and exchange.answered_by not in (Answerer.STAND_IN, Answerer.REPLAY):
            response = with_estimate(request, response)
        turn = Turn(
            "",
            self.line,
            exchange.time_ms,
            request=number,
            first_byte_ms=exchange.first_byte_ms,
            duration_ms=exchange.duration_ms,
            upstream=exchange.upstream,
            answered_by=exchange.answered_by or Answerer.PROVIDER,
        )
        thread = self._threads.add(turn, request, response, _session(exchange, body.value))
        thread.run.host = exchange.host or None
        if not (self.summary_only or body.has_gaps):
            is_judged = turn.answered_by not in (Answerer.STAND_IN, Answerer.SCRIPTED)
            is_accepted = is_judged and was_accepted(response)
            found = request_findings(request, body.value, wire, thread.repeated, is_accepted)
            thread.report(
                finding._replace(
                    file=self.file, line=line_of(finding.pointer or "") if line_of else self.line
                )
                for finding in found
            )

    def _keep(
        self, stored: StoredExchange, body: Body, response_body: bytes | None
    ) -> tuple[WireFormat, Request, Response | None]:
        """Parse an exchange, and keep it under the next number."""
        exchange, wire = stored.exchange, format_of(body.value, stored.exchange.path)
        request = wire.parse_request(body.value, exchange.path, self._content)
        response = None if response_body is None else response_of(exchange, wire, response_body)
        tools = self._tool_lists.setdefault(tuple(t.text for t in request.tools), request.tools)
        in_conversation = self._by_conversation.get(request.conversation or "")
        self._kept.append(
            _Kept(
                stored,
                tools if tools and not body.has_gaps else None,
                response.blocks if response else (),
                self._by_response.get(request.previous_response_id or "", in_conversation),
            )
        )
        if response and response.id:
            self._by_response[response.id] = len(self._kept) - 1
        if request.conversation and response and not response.error:
            self._by_conversation[request.conversation] = len(self._kept) - 1
        return wire, request, response

    def add_earlier(self, stored: StoredExchange, body: Body, response_body: bytes | None) -> None:
        """Keep an exchange that led up to a run, and is no turn of it. A turn may continue it."""
        self._keep(stored, body, response_body)
        self.add_other(stored)

    def chain_before(self, number: int) -> list[StoredExchange]:
        """The exchanges that a request continues by `previous_response_id`, oldest first."""
        chain = []
        link = self._kept[number].continues
        while link is not None:
            chain.append(self._kept[link].stored)
            link = self._kept[link].continues
        return chain[::-1]

    def add_other(self, stored: StoredExchange) -> None:
        """Keep an exchange that does not ask a model for a turn."""
        self._others.append(stored)

    def other_exchanges(self) -> Sequence[StoredExchange]:
        return tuple(self._others)

    def _start_run(self) -> Draft:
        first = self._kept[-1].stored.exchange
        run = self.new_run(first)
        if first.time_ms is not None:
            run.started = min(max(first.time_ms, 0), _LATEST_TIME_MS) / 1000
        run.host = first.host or None
        return run

    def stored(self, number: int) -> StoredExchange:
        return self._kept[number].stored

    def tools(self, number: int) -> Sequence[SentTool] | None:
        return self._kept[number].tools

    def request(self, number: int) -> RecordedRequest | None:
        """A request, with the earlier messages that the provider holds for it put back."""
        kept = self._kept[number]
        request, has_gaps = self._as_sent(number)
        if request is None:
            return None
        if kept.continues is not None:
            held = self._held_after(kept.continues)
            instructions = tuple(filter(_is_instructions, request.blocks))
            request = request._replace(
                blocks=instructions + held.blocks + request.blocks[len(instructions) :],
                previous_response_id=held.previous_response_id,
            )
            has_gaps = has_gaps or held.has_gaps
        return RecordedRequest(request, _DAMAGED if has_gaps else "", stored=kept.stored)

    def _as_sent(self, number: int) -> tuple[Request | None, bool]:
        """The request as its body has it, and whether that has gaps."""
        stored = self._kept[number].stored
        body = stored.body()
        if body is None:
            return None, True
        return parse_request(body.value, stored.exchange.path, self._content), body.has_gaps

    def _held_after(self, number: int) -> _Held:
        """Follow a chain of responses back, but only as far as the one that was asked for last."""
        known, unread = self._last_held, []
        link: int | None = number
        while link is not None and not (known and known.number == link):
            unread.append(link)
            link = self._kept[link].continues
        held = known if known and link is not None else _Held(number, (), None, False)
        previous_response_id, has_gaps = held.previous_response_id, held.has_gaps
        added: list[Block] = []
        for link in reversed(unread):
            request, lacks_text = self._as_sent(link)
            request = request or Request()
            if self._kept[link].continues is None:
                previous_response_id = request.previous_response_id
            added += [block for block in request.blocks if not _is_instructions(block)]
            added += self._kept[link].answer
            has_gaps = has_gaps or lacks_text
        held = _Held(number, held.blocks + tuple(added), previous_response_id, has_gaps)
        self._last_held = held
        return held
