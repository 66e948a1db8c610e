"""Listing transcripts quickly. The common lines are only counted, and `Transcript` reads the rest.

A listing may pass over a million lines, so `lines` builds nothing that a Summary does not need.
"""

from collections.abc import Iterator
from typing import Annotated, BinaryIO

import msgspec

from shelfscope.core.jsontext import Record, dig
from shelfscope.hosts.claude_code.transcript import Transcript, error_result, error_start
from shelfscope.runs.draft import Draft
from shelfscope.runs.jsonl import parse
from shelfscope.runs.model import CallResult, may_reach, reaches
from shelfscope.runs.tally import Tally

_Amount = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class _Usage(msgspec.Struct, gc=False):
    input: _Amount = msgspec.field(default=0, name="input_tokens")
    output: _Amount = msgspec.field(default=0, name="output_tokens")
    cache_read: _Amount = msgspec.field(default=0, name="cache_read_input_tokens")
    cache_write: _Amount = msgspec.field(default=0, name="cache_creation_input_tokens")


class _Block(msgspec.Struct, gc=False):
    type: str
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw()
    tool_use_id: str = ""
    is_error: bool = False
    content: msgspec.Raw = msgspec.Raw(b"null")


class _Message(msgspec.Struct, gc=False):
    content: list[_Block] | str
    id: str = ""
    model: str = ""
    usage: _Usage | None = None


class _Attachment(msgspec.Struct, gc=False):
    type: str


class _Line(msgspec.Struct, rename="camel", gc=False):
    """A line of any other shape is refused: a fork's copy, for one."""

    type: str
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    message: _Message | None = None
    request_id: str | None = None
    request_session_id: str | None = None
    subtype: str | None = None
    attachment: _Attachment | None = None
    tool_denial_kind: str | None = None
    forked_from: None = None
    is_api_error_message: bool = False


_DECODE = msgspec.json.Decoder(_Line).decode


def _of_error(line: _Line, block: _Block) -> CallResult:
    said = dig(parse(b'{"content":%b}' % block.content), "content")
    return error_result(error_start(said), line.tool_denial_kind)


class SkimmableTranscript(Transcript):
    """For a listing it gives the Summary that reading every line would."""

    def __init__(self) -> None:
        super().__init__()
        # Whether a line of some type, subtype and attachment is read, once one has been seen.
        self._is_read: dict[tuple[object, ...], bool] = {}

    def new_draft(self, run_id: str) -> Draft:
        draft = super().new_draft(run_id)
        return Tally(draft.id, draft.started, draft.facts) if self.is_for_a_listing else draft

    def read_other(self, run: Draft, record: Record) -> bool:
        is_read = super().read_other(run, record)
        kind = record.get("type"), record.get("subtype"), dig(record, "attachment", "type")
        if kind[0] != "custom-title" and all(isinstance(part, str | None) for part in kind):
            self._is_read[kind] = is_read
        return is_read

    def lines(self, file: BinaryIO) -> Iterator[bytes]:
        lines = super().lines(file)
        for line in lines:
            yield line
            # The first lines give the run's id, time and folder.
            if isinstance(self.run, Tally) and self.is_timed and "workspace" in self.run.facts:
                while uncommon := self._count_the_common(self.run, lines):
                    yield uncommon

    def _count_the_common(self, run: Tally, lines: Iterator[bytes]) -> bytes | None:
        """Goes as far as the first line that must be read in full, and gives that."""
        seen, asked, results, used = self.line_ids, run.call_at, run.results, run.used
        session, ok, turn_ids = self.session, CallResult.OK, self.turn_ids
        message_id = request_id = None
        turn_id, most_output = "", 0
        # `self.line` counts the lines before this one. Whoever reads this one in full counts it.
        for self.line, raw in enumerate(lines, self.line):  # noqa: B020
            try:
                line = _DECODE(raw)
            except (msgspec.MsgspecError, ValueError, RecursionError):
                return raw
            uuid, message = line.uuid, line.message
            if uuid in seen or (line.session_id != session and line.session_id):
                return raw
            if line.request_session_id and line.request_session_id != session:
                return raw
            if message is None:
                if not self._count_other(line):
                    return raw
            elif type(message.content) is not list:
                is_typed = line.type == "user" and "<command-name>" not in message.content
                if not (is_typed and run.facts.get("about")):
                    return raw
            elif line.type == "assistant":
                usage = message.usage
                if usage is None or line.is_api_error_message or message.model == "<synthetic>":
                    return raw
                # One message spans several lines, which mostly repeat its usage.
                if message.id != message_id or line.request_id != request_id:
                    if not message.id:
                        return raw
                    message_id, request_id = message.id, line.request_id
                    own_id = f"{message_id}/{request_id}"
                    turn_id = turn_ids.setdefault(own_id, f"{own_id}@{line.timestamp}")
                    most_output = used.setdefault(turn_id, usage).output
                if usage.output >= most_output:
                    used[turn_id], most_output = usage, usage.output
                for block in message.content:
                    if block.type == "tool_use" and block.id not in asked:
                        args, opened = bytes(block.input), None
                        if may_reach(block.name, args):
                            opened = reaches(block.name, parse(args))
                        asked[block.id] = len(asked)
                        run.made.append((block.name, opened, line.timestamp))
            elif line.type != "user":
                return raw
            else:
                for block in message.content:
                    if block.type != "tool_result" or block.tool_use_id not in asked:
                        return raw
                    results[block.tool_use_id] = _of_error(line, block) if block.is_error else ok
            if uuid is not None:
                seen.add(uuid)
        return None

    def _count_other(self, line: _Line) -> bool:
        kind = line.type, line.subtype, line.attachment and line.attachment.type
        if kind in self._is_read and not self._is_read[kind]:
            self.passed_over[line.type] += 1
        return kind in self._is_read
