"""Rebuilding what Claude Code sent at a turn, from its transcript."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, strings_of, text_of
from shelfscope.base.text import count
from shelfscope.prompts.request import Block, Request
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.model import RecordedRequest
from shelfscope.runs.record_lines import open_record, parse

_HEADINGS = {
    "skill_listing": ("The following skills are available:\n\n", "content"),
    "deferred_tools_delta": ("The following deferred tools are available:\n", "addedNames"),
    "agent_listing_delta": ("Available agent types:\n", "addedLines"),
    "mcp_instructions_delta": ("# MCP Server Instructions\n\n", "addedBlocks"),
    "prompt_snapshot": ("", "systemPrompt"),
}


class RequestPlace(NamedTuple):
    """Where a transcript holds a turn's request."""

    # The id of its `api-request` line. Older releases write none.
    request_id: str
    # The positions of the lines that say what the model had been told by then.
    attachments: tuple[Any, ...]


def _hash(message: Record) -> str:
    text = json.dumps(message, separators=(",", ":"), ensure_ascii=False, sort_keys=True)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _from_request_lines(file: str, wanted: set[str]) -> dict[str, RecordedRequest]:
    """A request names its messages by hash. Some are stored as blobs; the rest are the
    conversation's own lines, a run of one role's lines being one message."""
    messages: dict[str, Any] = {}
    shapes: dict[str, Record] = {}
    hashes: dict[str, list[str]] = {}
    found: dict[str, RecordedRequest] = {}
    role, joined = None, list[Any]()
    with open_record(file) as lines:
        for record in filter(None, map(parse, lines)):
            kind = record.get("type")
            if kind in ("user", "assistant"):
                content = dig(record, "message", "content")
                blocks = (
                    content if isinstance(content, list) else [{"type": "text", "text": content}]
                )
                role, joined = kind, [*joined, *blocks] if kind == role else blocks
                for message in (
                    {"role": kind, "content": joined},
                    {"role": kind, "content": content},
                ):
                    messages[_hash(message)] = message
            elif kind == "api-request-blob":
                messages[str(record.get("hash"))] = record.get("message")
            elif kind == "api-request-shape":
                shapes[str(record.get("shapeHash"))] = record_of(record.get("shape"))
            elif kind == "api-request":
                name, kept = str(record.get("id")), hashes.get(str(record.get("base")), [])
                hashes[name] = [
                    *kept[: amount(record.get("keep"))],
                    *strings_of(record.get("tail")),
                ]
                shape = shapes.get(str(record.get("shapeHash")))
                if name in wanted and shape:
                    sent = [messages[h] for h in hashes[name] if h in messages]
                    body = record_of(record.get("params")) | shape | {"messages": sent}
                    lost = len(hashes[name]) - len(sent)
                    found[name] = RecordedRequest(
                        parse_request(body), count(lost, "message") if lost else ""
                    )
                if len(found) == len(wanted):
                    break
    return found


def _from_attachments(lines: Sequence[Any]) -> RecordedRequest | None:
    """An older transcript has only what the model was told of skills, tools and instructions."""
    blocks, kinds = [], set()
    for attached in (record_of(dig(line, "attachment")) for line in lines):
        kinds.add(attached.get("type"))
        heading, key = _HEADINGS.get(text_of(attached.get("type")), ("", ""))
        if strings_of(attached.get(key)):
            blocks.append(Block("system", heading + "\n".join(strings_of(attached[key]))))
        for file in records_of(attached.get("files")):
            blocks.append(
                Block(
                    "system", f"Contents of {file.get('path')} (recorded):\n\n{file.get('content')}"
                )
            )
    missing = "the tools' definitions, the conversation and the host's own wording"
    return (
        RecordedRequest(Request(tuple(blocks)), missing, "skill_listing" in kinds)
        if blocks
        else None
    )


def rebuilt_requests(
    file: str, fetch: Callable[[Sequence[Any]], list[Any]], places: Sequence[RequestPlace]
) -> list[RecordedRequest | None]:
    """The request at each place. One pass over the file serves them all."""
    wanted = {place.request_id for place in places} - {""}
    whole = _from_request_lines(file, wanted) if wanted else {}
    return [
        whole.get(place.request_id) or _from_attachments(fetch(place.attachments))
        for place in places
    ]
