"""Changes the strings in the bodies of an exchange, and keeps each body valid."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any
from urllib.parse import quote

import msgspec
from blake3 import blake3

from shelfscope.base.redaction import HIDDEN, Scrubber, is_json, with_strings
from shelfscope.base.secrets.logprobs import without_logprobs
from shelfscope.runs.recordings.packing import WRAPPER_KEY
from shelfscope.runs.recordings.streams import fragments_of

# Gives the new text for a string, and for the key that it is under.
_Change = Callable[[str, str], str]

_DATA_LINE = re.compile(r"^(?:data: ?)?(?P<json>\{[^\r\n]*)", re.MULTILINE)
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_MOST_REMEMBERED = 100_000


class BodyScrubber:
    """Scrubs the bodies of one recording. A message is scrubbed once, however often it is sent."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        # By the digest of each message, tool or setting: its new JSON, or None if it stays.
        self._scrubbed: dict[bytes, bytes | None] = {}

    def request(self, body: bytes) -> bytes:
        """A request's body without secrets. All else stays byte for byte."""
        try:
            parts = [(blake3(part).digest(16), part) for part in _parts(body)]
        except (ValueError, RecursionError, msgspec.MsgspecError):
            return self.response(body)
        if len(self._scrubbed) > _MOST_REMEMBERED:
            self._scrubbed.clear()
        new = {key: _text(part) for key, part in parts if key not in self._scrubbed}
        for text in new.values():
            with_strings(text, self._scrubber.learn)
        for key, text in new.items():
            scrubbed = with_strings(text, self._scrubber.scrub)
            self._scrubbed[key] = None if scrubbed == text else _bytes(scrubbed)
        pieces, position = [], 0
        for key, part in parts:
            start = body.index(part, position)
            pieces += [body[position:start], self._scrubbed[key] or part]
            position = start + len(part)
        return b"".join([*pieces, body[position:]])

    def response(self, body: bytes) -> bytes:
        """A response's body without secrets, whether or not it was streamed."""
        with_changed_strings(body, self._scrubber.learn)
        return with_changed_strings(body, self._scrubber.scrub)


def without_values(body: bytes, values: Collection[str], may_be_split: bool = False) -> bytes:
    """A body with these values hidden. If they `may_be_split`, it is read as a stream."""
    forms = {form for value in values for form in _written_forms(value)}
    longest_first = sorted(forms, key=len, reverse=True)

    def hide(text: str, key: str) -> str:
        for form in longest_first:
            text = text.replace(form, HIDDEN)
        return text

    if forms and (may_be_split or any(_bytes(form) in body for form in forms)):
        return with_changed_strings(body, hide)
    return body


def _written_forms(value: str) -> set[str]:
    """A value as it is, in a URL, and in JSON that is escaped once or twice."""
    once = json.dumps(value)[1:-1]
    in_url = quote(value, safe="", errors="replace")
    return {value, in_url, once, json.dumps(once)[1:-1], once.replace("/", "\\/")}


def _text(body: bytes) -> str:
    return body.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _parts(body: bytes) -> Iterator[bytes]:
    """The JSON of each message, tool and setting of a request, in order."""
    for key, raw in _MEMBERS.decode(body).items():
        value = bytes(raw)
        if value.startswith(b"["):
            yield from map(bytes, _ITEMS.decode(value))
        elif key == WRAPPER_KEY and value.startswith(b"{"):
            yield from _parts(value)
        else:
            # A setting is taken with its key, which may say that it is a secret.
            members = (b'"%b"%b%b' % (key.encode(), colon, value) for colon in (b":", b": "))
            yield next((member for member in members if member in body), value)


def with_changed_strings(body: bytes, change: _Change) -> bytes:
    """Any body with its strings changed: JSON, a stream of events, or plain text."""
    text = _text(body)
    if is_json(text):
        # Gemini may stream the items of one list.
        if text.lstrip().startswith("["):
            events = json.loads(text)
            if _change_streamed_texts(events, change):
                text = without_logprobs(json.dumps(events))
        return _bytes(with_strings(text, change))
    lines = [line for line in _DATA_LINE.finditer(text) if is_json(line["json"])]
    events = [json.loads(line["json"]) for line in lines]
    changed = _change_streamed_texts(events, change)

    def change_if_whole(string: str, key: str) -> str:
        return string if (string, key) in fragments else change(string, key)

    fragments = {(holder[key], key) for event in events for _, holder, key in fragments_of(event)}
    pieces, position = [], 0
    for number, line in enumerate(lines):
        event = line["json"]
        if number in changed:
            event = json.dumps(events[number], separators=(",", ":"))
        if changed:
            # The tokens of every event spell out the text as it was.
            event = without_logprobs(event)
        between = text[position : line.start("json")]
        pieces += [change(between, ""), with_strings(event, change_if_whole)]
        position = line.end()
    return _bytes("".join([*pieces, change(text[position:], "")]))


def _change_streamed_texts(events: list[Any], change: _Change) -> set[int]:
    """Change each text as a whole, and deal it out to its events again. Return their numbers."""
    texts = defaultdict(list)
    for number, event in enumerate(events):
        for place, holder, key in fragments_of(event):
            texts[place].append((number, holder, key))
    changed = set()
    for fragments in texts.values():
        old = "".join(holder[key] for _, holder, key in fragments)
        new = change(old, "")
        if new == old:
            continue
        position = 0
        for count, (number, holder, key) in enumerate(fragments, 1):
            end = len(new) if count == len(fragments) else position + len(holder[key])
            holder[key] = new[position:end]
            position = end
            changed.add(number)
    return changed
