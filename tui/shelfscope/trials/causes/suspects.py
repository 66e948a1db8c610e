"""Chooses the lines of a request that may be a cause, and the order to search them in."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from shelfscope.prompts.edits.scanning_code import CODE_SUFFIXES
from shelfscope.trials.causes.search import Suspect
from shelfscope.trials.variants.lines import Line, LineKind

# Text that the user can edit is searched before text that was retrieved or generated.
EDITABLE, RETRIEVED = 0, 1
_SHORTEST_QUESTION = 12
_MESSAGE = re.compile(r".*?/(?:messages|input|contents)(?:/\d+)?")
_HEADING = re.compile(r"\s*(#+ |<[\w-]+>\s*$)")
_RETRIEVED_LABEL = re.compile(
    r"(?i)\W*[\w ]{0,40}\b(context|documents?|sources?|passages?|knowledge|references?|results?"
    r"|notes|memor(y|ies)|articles?|excerpts?)\b[\w ]{0,40}\W*[:>]\s*"
)
_QUESTION_LABEL = re.compile(
    r"(?i)\s*</|\W*(\w+ )?(question|query|user|customer|ticket|request|task|message|input)\b"
)


class SuspectLine(NamedTuple):
    """One line of a file, or of other text, with each place where the request has it."""

    suspect: Suspect
    places: list[Line]

    @property
    def first(self) -> Line:
        return self.places[0]


def suspects_among(lines: Sequence[Line], is_host: bool) -> list[SuspectLine]:
    """The lines to search, file by file. What the user asked is never among them.

    Nor is a host's own text, which the user cannot change.
    """
    tiers = dict(_tiers(lines, is_host))
    found: dict[object, SuspectLine] = {}
    section, before = 0, None
    for line in filter(tiers.__contains__, lines):
        if before is None or _starts_section(before, line):
            section += 1
        before = line
        # A line of a file is one suspect, however often a loop or a second tool repeats it.
        key = (line.source, line.line, line.tool) if line.source and line.line else line
        suspect = Suspect(tiers[line], line.source or line.pointer, section, len(line.text))
        found.setdefault(key, SuspectLine(suspect, [])).places.append(line)
    files = list(dict.fromkeys(each.suspect.file for each in found.values()))
    order = {file: number for number, file in enumerate(files)}
    return sorted(found.values(), key=lambda each: (each.suspect.tier, order[each.suspect.file]))


def _starts_section(before: Line, line: Line) -> bool:
    """A section is a tool's descriptions, or the text from a heading or a blank line on."""
    if line.tool or before.tool:
        return line.tool != before.tool
    if line.pointer != before.pointer or _HEADING.match(line.text):
        return True
    return line.start > before.end + 1 and not _HEADING.match(before.text)


def _tiers(lines: Sequence[Line], is_host: bool) -> Iterator[tuple[Line, int]]:
    messages: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        if line.kind is LineKind.USER:
            found = _MESSAGE.match(line.pointer)
            messages[found[0] if found else line.pointer].append(line)
        elif line.kind is LineKind.RESULT:
            yield line, RETRIEVED
        elif line.source:
            yield line, EDITABLE
        elif not is_host:
            yield line, RETRIEVED
    for message in messages.values():
        retrieved = set() if is_host else set(_retrieved(message))
        question = _question([line for line in message if line not in retrieved])
        for line in message:
            if line.source and line not in question:
                yield line, EDITABLE
            elif line in retrieved:
                yield line, RETRIEVED


def _retrieved(message: Sequence[Line]) -> Iterator[Line]:
    """The text of no file that a user's message labels as context, up to the next label."""
    held: list[Line] | None = None
    for line in message:
        if _RETRIEVED_LABEL.fullmatch(line.text) and not line.text.lstrip().startswith("</"):
            yield from held or ()
            held = []
        elif held is not None and _QUESTION_LABEL.match(line.text):
            yield from held
            held = None
        elif held is not None and not line.source:
            held.append(line)
    # With no label after the context, the question may be its last line.
    yield from (held or [])[:-1]


def _question(message: Sequence[Line]) -> set[Line]:
    """What the user asked, in the rest of one message. A script may hold it as a literal."""
    typed = {line for line in message if not line.source}
    # Text from elsewhere in the middle of a template's line is a value that it was given.
    for before, line in pairwise(message):
        if before.pointer == line.pointer and before.end == line.start:
            typed.add(line)
    # A greeting or a clock beside a script's question is in no file either, but is no question.
    if not message or sum(len(line.text) for line in typed) >= _SHORTEST_QUESTION:
        return typed
    message = [line for line in message if line not in typed]
    if not message or (typed and not (message[-1].source or "").endswith(CODE_SUFFIXES)):
        return typed
    # It is in a file. A template's lines outnumber those of the question that it is given.
    stretches = [list(run) for _, run in groupby(message, lambda line: line.source)]
    asked = [line for line in message if line.text.rstrip().endswith("?")]
    if len(stretches) > 1:
        return {*typed, *asked, *min(reversed(stretches), key=len)}
    paragraph = [message[-1]]
    for line in reversed(message[:-1]):
        if _starts_section(line, paragraph[-1]):
            break
        paragraph.append(line)
    return {*typed, *asked, *paragraph}
