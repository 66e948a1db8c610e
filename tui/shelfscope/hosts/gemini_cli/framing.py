"""The tags by which Gemini CLI marks out the parts of its request."""

import os
from collections.abc import Iterator

from shelfscope.hosts.common import file_part, hook_part, own_part, server_part, xml_rows
from shelfscope.hosts.protocol import ListedRow, Prediction
from shelfscope.prompts.attribution import SourceMap
from shelfscope.sources.entries import PartKind

_AGENT = (
    r"^  <subagent>\n    <name>(.*)</name>\n    <description>("
    r"(?s:.*?))</description>\n  </subagent>\n"
)
_IMPORT_MARK = r"<!-- (Imported|End of import) from: (.*?) -->"
_SERVER = (
    r"^The following are instructions provided by the tool server '(.*)':\n"
    r"(?s:.*?)---\[end of server instructions\]---"
)


def rows(text: SourceMap) -> Iterator[ListedRow]:
    """Skills, and agents in the form of either generation of models."""
    yield from xml_rows(text)
    for found in text.matches(_AGENT):
        yield ListedRow(PartKind.AGENT, found[1], found[2], found.span())
    for found in text.matches(r"^- ([a-z0-9_-]+) -> (.*)\n"):
        yield ListedRow(PartKind.AGENT, found[1], found[2], found.span())


def frame(text: SourceMap, prediction: Prediction) -> None:
    """An import stands inside the file that names it, so it is claimed first."""
    for found in text.matches(
        r"^--- Context from: (.*) ---\n(?s:.*?)^--- End of Context from: \1 ---"
    ):
        opened = [(found.start(), found[1])]
        for mark in text.matches(_IMPORT_MARK, *found.span()):
            if mark[1] == "Imported":
                path = os.path.join(os.path.dirname(opened[-1][1]), mark[2])
                opened.append((mark.start(), os.path.normpath(path)))
            elif len(opened) > 1:
                start, path = opened.pop()
                text.claim(start, mark.end(), file_part(path))
        text.claim(*found.span(), file_part(found[1]))
    for found in text.matches(_SERVER):
        text.claim(*found.span(), server_part(prediction, found[1]))
    if text.role == "user":
        for found in text.matches(r"^<hook_context>((?s:.*?))</hook_context>"):
            event = "BeforeAgent" if found.end() == len(text.text) else "SessionStart"
            text.claim(*found.span(), hook_part(prediction, event, found[1]))
        text.claim_all(r"\A<session_context>(?s:.*)</session_context>", own_part("environment"))
