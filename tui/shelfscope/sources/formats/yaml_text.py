"""YAML as people mean it: built from the parser's events, within limits, and with its lines.

PyYAML's own loaders turn `no` and dates into other types, hide repeated keys, recurse without limit
and expand any number of aliases.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

from shelfscope.base.files import common_mistake_fix, too_deep
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import MAX_DEPTH
from shelfscope.base.text import clip

ALIAS_LIMIT = 1_000_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# The parser refuses these characters or breaks lines at them. They pass through it disguised as
# private-use characters, so that the text keeps them and they can be reported.
_AWKWARD = [*range(9), 11, 12, *range(14, 32), *range(0x7F, 0xA0), 0x2028, 0x2029]
_DISGUISE = {code: 0x100000 + code for code in _AWKWARD} | {0xFFFE: 0x10FFF0, 0xFFFF: 0x10FFF1}
_UNMASK = {mask: code for code, mask in _DISGUISE.items()}
_HAS_AWKWARD = re.compile(f"[{''.join(map(chr, _DISGUISE))}]")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")

# Gives the value to keep, from the event that began a value and from what was read there.
Convert = Callable[[Any, Any], Any]


class Loss(NamedTuple):
    """Valid YAML that takes something from a description which its author likely meant as text."""

    code: str
    line: int
    message: str
    fix: str
    subject: tuple[str, ...]


class YamlSyntaxError(Unreadable):
    """The parser stopped at `character`. `known_fix` is set if the cause is a common mistake."""

    def __init__(self, problem: str, line: int, character: str, known_fix: str | None) -> None:
        fix = known_fix or "Fix the YAML syntax on this line."
        super().__init__("bad-yaml", f"it is not valid YAML: {problem}", fix, line)
        self.character, self.known_fix = character, known_fix


class Document:
    """`events` maps the path of each value near the root to the event that began it."""

    def __init__(self) -> None:
        self.value: Any = None
        self.events: dict[tuple[str | int, ...], Any] = {}
        self.repeated: list[tuple[str, int]] = []
        self.losses: list[Loss] = []


def _typed(text: str) -> object:
    """A plain scalar as YAML 1.2 reads it: `no` and dates stay text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


class _Builder:
    def __init__(self, text: str, typed: bool, convert: Convert | None, event_depth: int) -> None:
        self.disguised = bool(_HAS_AWKWARD.search(text))
        self.parser = _LOADER(text.translate(_DISGUISE) if self.disguised else text)
        self.text, self.typed = text, typed
        self.convert, self.event_depth = convert, event_depth
        self.document = Document()
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.weight = 0
        self.aliased = 0

    def build(self) -> Document:
        self.parser.get_event()
        if isinstance(self.parser.get_event(), yaml.DocumentStartEvent):
            self.document.value = self.node(self.parser.get_event(), (), self.typed)
            self.parser.get_event()
            if isinstance(event := self.parser.get_event(), yaml.DocumentStartEvent):
                more = self.parser.get_event()
                if not isinstance(more, yaml.ScalarEvent) or more.value:
                    raise _bad(event, "a second document starts here", "Keep one in each file.")
        return self.document

    def node(self, event: Any, path: tuple[str | int, ...], typed: bool) -> Any:
        before = self.weight
        self.weight += 1
        if len(path) <= self.event_depth:
            self.document.events[path] = event
        value: Any
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value.translate(_UNMASK) if self.disguised else event.value
            self.weight += len(value)
            if typed and not event.style and not event.tag:
                value = _typed(value)
        elif len(path) >= MAX_DEPTH:
            raise too_deep(event.start_mark.line + 1)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self.parser.get_event(), yaml.SequenceEndEvent):
                value.append(self.node(item, (*path, len(value)), typed))
        else:
            value = self.mapping(path, typed)
        if self.convert:
            value = self.convert(event, value)
        if event.anchor:
            self.anchors[event.anchor] = value, self.weight - before
        return value

    def mapping(self, path: tuple[str | int, ...], typed: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := self.parser.get_event(), yaml.MappingEndEvent):
            key = self.node(event, (*path, -1), typed=False)
            if not isinstance(key, str):
                raise _bad(event, "a key is a list or a mapping", "Put the text in quotes.")
            value = self.node(start := self.parser.get_event(), (*path, key), typed)
            if key == "description" and isinstance(start, yaml.ScalarEvent):
                self.note_loss(start)
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(base, dict) for base in bases):
                for base in reversed(bases):
                    merged.update(base)
                continue
            if key in own:
                self.document.repeated.append((key, event.start_mark.line + 1))
            own[key] = value
        return merged | own

    def note_loss(self, event: Any) -> None:
        end = event.end_mark.index
        written = self.text[event.start_mark.index : end]
        tail = self.text[end : end + 400].partition("\n")[0].strip()
        fix = "Put the text in single quotes, or write `>` after the colon and indent it below."
        subject: tuple[str, ...] = ()
        if not event.style and tail.startswith("#"):
            code, subject = "comment-in-description", (clip(tail, 200),)
            message = f"YAML takes ` #` for a comment, so the description loses {clip(tail, 200)!r}"
        elif event.anchor and f"*{event.anchor}" not in self.text:
            code, subject = "syntax-in-description", (f"&{event.anchor}",)
            message = f"YAML takes `&{event.anchor}` for an anchor, so the description loses it"
        elif event.style == '"' and re.search(r"\b[A-Z]:\\[^\\]", written):
            code = "syntax-in-description"
            message = "YAML takes the backslashes of the Windows path for escapes"
        else:
            return
        self.document.losses.append(Loss(code, event.end_mark.line + 1, message, fix, subject))

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise _bad(event, "`*` starts an alias with no anchor", "Put the text in quotes.")
        value, weight = self.anchors[event.anchor]
        self.weight += weight
        self.aliased += weight
        if self.aliased > ALIAS_LIMIT:
            message = f"its aliases expand to more than {ALIAS_LIMIT:,} values and characters"
            line = event.start_mark.line + 1
            raise Unreadable("alias-explosion", message, "Use fewer nested aliases.", line)
        return value


def _bad(event: Any, problem: str, fix: str) -> Unreadable:
    return Unreadable(
        "bad-yaml", f"it is not valid YAML: {problem}", fix, event.start_mark.line + 1
    )


def parse_yaml(
    text: str, *, typed: bool, convert: Convert | None = None, event_depth: int = 4
) -> Document:
    """Without `typed`, every scalar is the text that was written.

    The document keeps the events of values whose paths have at most `event_depth` steps.
    """
    try:
        return _Builder(text, typed, convert, event_depth).build()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line, at = (mark.line + 1, mark.index) if mark else (1, 0)
        open_brackets = sum(text.count(a, 0, at) - text.count(b, 0, at) for a, b in ("[]", "{}"))
        if open_brackets > MAX_DEPTH:
            # libyaml reads ahead, so it can hit its own nesting limit before we see ours.
            raise too_deep(line) from None
        problem = getattr(error, "problem", "it cannot be read")
        known_fix = common_mistake_fix(text, line, "YAML")
        raise YamlSyntaxError(problem, line, text[at : at + 1], known_fix) from None
