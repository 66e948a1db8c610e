"""Lays a whole recording out for a reviewer: a JSON list of the same records, over many lines.

Each line of a prompt stands once, on a line of its own, in `{"$lines": [...]}`. Pieces are named in
the order of their first use, and nothing records a time, so a small edit makes a small diff.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from shelfscope.base.jsontext import MAX_DEPTH, Record, levels
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.recordings.lines import FORMAT_VERSION, VERSION_KEY
from shelfscope.runs.recordings.packing import MESSAGE_KEYS, RESERVED, WRAPPER_KEY
from shelfscope.runs.recordings.streams import events_of

LINES_KEY = "$lines"
# Shorter texts and values than these are repeated, and not named.
_SHORTEST_TEXT, _SHORTEST_VALUE = 32, 120
# A line with less than this, such as a bracket, stays with the line before it.
_SHORTEST_LINE = 12
_GROUP_SIZE = 16
_WIDTH = 400
_DEEPEST_NAMED = 5
# Stands among the headers of a request that a test sent while its fixtures were torn down.
PHASE_HEADER = "pytest-phase"
_KEPT_HEADERS = ("anthropic-beta", "openai-beta", PHASE_HEADER)


class WholeExchange(NamedTuple):
    """An exchange with its two bodies, which are scrubbed already."""

    exchange: Exchange
    request: bytes
    response: bytes


def readable_recording(
    recording_id: str, workspace: str, program: str, exchanges: Sequence[WholeExchange]
) -> str:
    """The file's text. `workspace` is the way from the file's folder to the project's."""
    upstream = next((each.exchange.upstream for each in exchanges), "")
    header = {VERSION_KEY: FORMAT_VERSION, "id": recording_id, "workspace": workspace}
    records: list[Record] = [header | {"program": program, "upstream": upstream}]
    bodies = [(_value_of(each.request), _value_of(each.response)) for each in exchanges]
    pieces = _Pieces([body for pair in bodies for body in pair])
    for number, (each, (request, response)) in enumerate(zip(exchanges, bodies, strict=True)):
        stored = {"request": pieces.frame(request), "response": pieces.inside(response, 0)}
        facts = _facts(each.exchange, upstream)
        records.append({"number": number, **facts, "pieces": pieces.take_new(), **stored})
    return "[\n" + ",\n".join(map(_record_text, records)) + "\n]\n"


def _facts(exchange: Exchange, usual_upstream: str) -> Record:
    """What replaying needs. Times, ids and the client's version would differ at each recording."""
    facts = {
        "method": "" if exchange.method == "POST" else exchange.method,
        "upstream": "" if exchange.upstream == usual_upstream else exchange.upstream,
        "path": exchange.path,
        "headers": {key: text for key, text in exchange.headers.items() if key in _KEPT_HEADERS},
        "host": exchange.host,
        "status": exchange.status,
        "content_type": exchange.content_type,
        "broken": exchange.broken,
    }
    return {key: value for key, value in facts.items() if value}


def _value_of(body: bytes) -> Record:
    """A body as the JSON that stands for it, before anything in it is named."""
    try:
        text = body.decode()
        value = loaded(text)
        if value is None and (events := events_of(text)):
            value = {"$events": events}
        elif isinstance(value, list):
            value = {"$list": value}
        # These raise for a lone surrogate, for NaN, and for nesting past the limit.
        compact = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        has_our_keys = RESERVED.search(compact.encode(), 1) or RESERVED.search(body)
        if (
            isinstance(value, dict)
            and sum(1 for _ in levels(value)) < MAX_DEPTH
            and not has_our_keys
        ):
            return value
    except (ValueError, RecursionError):
        pass
    return {"$bytes": body.decode("latin-1")}


def _lines(text: str) -> list[str]:
    """A text's lines, where a blank or very short one is part of the line before it."""
    lines: list[str] = []
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        if lines and len(line.strip()) < _SHORTEST_LINE:
            lines[-1] += line
        else:
            lines.append(line)
    return lines


class _Pieces:
    """Names what several of `bodies` have in common, and gives each such piece once."""

    def __init__(self, bodies: Sequence[Record]) -> None:
        # How many different values each value stands in, by its JSON.
        self._uses: Counter[str] = Counter()
        self._texts: set[str] = set()
        for body in bodies:
            self._count_inside(body)
        # The lines that come before and after each line, in any text. An empty one is an end.
        self._before: dict[str, set[str]] = defaultdict(set)
        self._after: dict[str, set[str]] = defaultdict(set)
        for text in self._texts:
            for one, other in pairwise(["", *_lines(text), ""]):
                self._after[one].add(other)
                self._before[other].add(one)
        self._stretch_uses = Counter(each for text in self._texts for each in self._stretches(text))
        self._names: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()
        self._new: Record = {}

    def _count_inside(self, value: Any) -> None:
        if isinstance(value, str):
            self._texts.add(value)
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                key = _json(item)
                self._uses[key] += 1
                if self._uses[key] == 1:
                    self._count_inside(item)

    def _stretches(self, text: str) -> Iterator[str]:
        """A text, cut wherever another text goes a different way."""
        lines = _lines(text)
        start = 0
        for end, (one, other) in enumerate(pairwise([*lines, ""]), 1):
            if not other or len(self._after[one]) > 1 or len(self._before[other]) > 1:
                yield "".join(lines[start:end])
                start = end

    def take_new(self) -> Record:
        """The pieces that were named since the last call."""
        new, self._new = self._new, {}
        return new

    def _name(self, kind: str, value: Any, depth: int = 0) -> str:
        key = kind, _json(value)
        if key not in self._names:
            self._counts[kind] += 1
            name = self._names[key] = f"{kind}{self._counts[kind]}"
            if kind == "group":
                self._new[name] = {"$group": value}
            else:
                self._new[name] = _laid_out(value) if kind == "text" else self.inside(value, depth)
        return self._names[key]

    def frame(self, body: Record) -> Record:
        """A request's body, in which only its own keys' values stand for pieces."""
        frame = {}
        for key, value in body.items():
            if key == WRAPPER_KEY and isinstance(value, dict) and WRAPPER_KEY not in value:
                frame[key] = self.frame(value)
            elif key in MESSAGE_KEYS and isinstance(value, list):
                names = [self._name("m", message) for message in value]
                full = len(names) - len(names) % _GROUP_SIZE
                groups = [names[n : n + _GROUP_SIZE] for n in range(0, full, _GROUP_SIZE)]
                frame[key] = {"$listed": [self._name("group", g) for g in groups] + names[full:]}
            elif len(_json(value)) < _SHORTEST_TEXT:
                frame[key] = value
            else:
                frame[key] = {"$stored": self._name("value", value)}
        return frame

    def inside(self, value: Any, depth: int) -> Any:
        """A value with names in place of what it shares with others."""
        if isinstance(value, dict):
            return {key: self._shared(item, depth) for key, item in value.items()}
        if isinstance(value, list):
            return [self._shared(item, depth) for item in value]
        if not isinstance(value, str) or len(value) < _SHORTEST_TEXT:
            return value
        stretches = list(self._stretches(value))
        if len(stretches) == 1 and self._stretch_uses[value] == 1:
            return _laid_out(value)
        return {"$joined": [self._name("text", stretch) for stretch in stretches]}

    def _shared(self, value: Any, depth: int) -> Any:
        key = _json(value)
        shortest = _SHORTEST_TEXT if isinstance(value, str) else _SHORTEST_VALUE
        if self._uses[key] > 1 and len(key) >= shortest and depth < _DEEPEST_NAMED:
            return {"$stored": self._name("value", value, depth + 1)}
        return self.inside(value, depth)


def _laid_out(text: str) -> str | Record:
    lines = re.findall(r"[^\n]*\n+|[^\n]+", text)
    return {LINES_KEY: lines} if len(lines) > 1 else text


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _record_text(record: Record) -> str:
    """A record with its short keys on its first line, and each body on lines of its own."""
    long_keys = [key for key in ("pieces", "request", "response") if key in record]
    opening = _json({key: value for key, value in record.items() if key not in long_keys})
    rest = [f' "{key}":{_value_text(record[key], 1, key == "pieces")}' for key in long_keys]
    return ",\n".join([opening[:-1], *rest]) + "}"


def _value_text(value: Any, depth: int, is_spread: bool = False) -> str:
    """JSON on one line if it is short and has no `$lines`, and else with a line for each member."""
    text = _json(value)
    is_short = len(text) <= _WIDTH and f'{{"{LINES_KEY}":' not in text and not is_spread
    if is_short or not value or not isinstance(value, dict | list):
        return text
    indent = "\n" + " " * (depth + 1)
    if isinstance(value, list):
        if all(isinstance(item, int) for item in value):
            return text
        return "[" + ",".join(indent + _value_text(item, depth + 1) for item in value) + "]"
    if list(value) == [LINES_KEY]:
        lines = ",".join(indent + _json(line) for line in value[LINES_KEY])
        return f'{{"{LINES_KEY}":[{lines}{indent}]}}'
    members = (f"{indent}{_json(k)}:{_value_text(v, depth + 1)}" for k, v in value.items())
    return "{" + ",".join(members) + "}"
