"""The strings of a request that a source file can have supplied, and writing changes back."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from shelfscope.base.jsontext import MAX_DEPTH, Record, record_of, text_of
from shelfscope.prompts.edits.remembered import squashed
from shelfscope.prompts.wire.values import loaded

Path = tuple[str | int, ...]

_MESSAGE_KEYS = ("messages", "input", "contents")
# These hold names, ids and data, which are no prose that the model reads.
_NOT_PROSE = {
    "type", "role", "id", "name", "model", "call_id", "tool_call_id", "tool_use_id", "data", "url",
    "image_url", "signature", "thoughtSignature", "encrypted_content", "enum", "required", "$ref",
}  # fmt: skip
_NOT_READ = ("metadata", "client_metadata", "user", "prompt_cache_key", "stop", "stop_sequences")
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')


class Replacement(NamedTuple):
    """New text for a span of a target."""

    start: int
    end: int
    text: str


class Target:
    """One string of a request, with the replacements that are to be made in it.

    `is_standing` is true outside the conversation: in the system prompt, a tool or a schema.
    `tool` names the tool that it belongs to. If the body's string is itself JSON, as a tool's
    result often is, each string inside it is a target, and `quoted_at` is that one's span.
    `escapes` is whether that JSON escapes what is not ASCII, or None if it does not show.
    """

    def __init__(
        self,
        path: Path,
        text: str,
        is_standing: bool,
        tool: str = "",
        quoted_at: tuple[int, int] | None = None,
        escapes: bool | None = False,
    ) -> None:
        self.path = path
        self.text = text
        self.is_standing = is_standing
        self.tool = tool
        self.quoted_at = quoted_at
        self.escapes = escapes
        self.squashed = squashed(text)
        self.replacements: list[Replacement] = []

    @cached_property
    def _offsets(self) -> list[int]:
        return [found.start() for found in re.finditer(r"\S", self.text)]

    def span_of(self, start: int, length: int) -> tuple[int, int]:
        """The span of `text` that has this part of `squashed`."""
        return self._offsets[start], self._offsets[start + length - 1] + 1

    def squashed_index(self, offset: int) -> int:
        """The index in `squashed` of the first character at or after an offset of `text`."""
        return bisect_left(self._offsets, offset)

    def overlaps(self, new: Replacement) -> bool:
        return any(old.start < new.end and new.start < old.end for old in self.replacements)


def targets_in(body: Record) -> list[Target]:
    """Every string that the model reads, apart from what the model itself said."""
    return list(_in_body(body, ()))


def _in_body(body: Record, root: Path) -> Iterator[Target]:
    for key, value in body.items():
        if key == "request" and isinstance(value, dict) and not root:
            yield from _in_body(value, (key,))
        elif key in _MESSAGE_KEYS and isinstance(value, list):
            for index, message in enumerate(value):
                role, kind = (text_of(record_of(message).get(name)) for name in ("role", "type"))
                if role not in ("assistant", "model") and not kind.endswith(("_call", "reasoning")):
                    is_standing = role in ("system", "developer") or kind == "additional_tools"
                    yield from _strings(message, (*root, key, index), is_standing, "")
        elif key not in _NOT_READ and key not in _NOT_PROSE:
            yield from _strings(value, (*root, key), key not in _MESSAGE_KEYS, "")


def _strings(value: object, path: Path, is_standing: bool, tool: str) -> Iterator[Target]:
    if isinstance(value, str):
        if is_standing or not value.startswith(("{", "[")) or loaded(value) is None:
            yield Target(path, value, is_standing, tool)
            return
        escapes = _escapes(value)
        for found in _JSON_STRING.finditer(value):
            if " " in found[0]:
                yield Target(path, json.loads(found[0]), is_standing, tool, found.span(), escapes)
    elif len(path) > MAX_DEPTH:
        return
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, (*path, index), is_standing, tool)
    elif isinstance(value, dict):
        if "tools" in path:
            tool = text_of(value.get("name")) or tool
        for key, item in value.items():
            # A parameter may have one of those names too.
            if key not in _NOT_PROSE or path[-1] == "properties":
                yield from _strings(item, (*path, key), is_standing, tool)


def _escapes(written: str) -> bool | None:
    if not written.isascii():
        return False
    if re.search(r"\\u(?!00[0-7])", written):
        return True
    # JavaScript and pydantic write JSON with no spaces, and escape nothing. Python's may do either.
    return None if re.search(r"\s", _JSON_STRING.sub("", written)) else False


def rewritten(body: Record, targets: list[Target]) -> Record:
    """The body with every target's replacements made. `body` itself is not changed."""
    # The last target comes first, so that the spans of those before it in one string still hold.
    for target in reversed(targets):
        if not target.replacements:
            continue
        text = target.text
        for start, end, new in sorted(target.replacements, reverse=True):
            text = text[:start] + new + text[end:]
        body = _with_text(body, target.path, text, target)
    return body


def _with_text(value: Any, path: Path, text: str, target: Target) -> Any:
    if path:
        copy = value.copy()
        copy[path[0]] = _with_text(value[path[0]], path[1:], text, target)
        return copy
    if target.quoted_at is None:
        return text
    start, end = target.quoted_at
    return value[:start] + json.dumps(text, ensure_ascii=bool(target.escapes)) + value[end:]
