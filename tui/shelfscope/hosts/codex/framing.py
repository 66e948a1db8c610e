"""The tags by which Codex marks out the parts of its request."""

import re
from collections.abc import Iterator

from shelfscope.base.jsontext import Record, dig, records_of
from shelfscope.hosts.common import own_part, server_part
from shelfscope.hosts.protocol import ListedRow, Prediction
from shelfscope.prompts.attribution import SourceMap
from shelfscope.prompts.request import Request
from shelfscope.prompts.wire import parse_request
from shelfscope.sources.entries import PartKind

_SERVER_LINE = r"^- (mcp__\w+)(?:: .*)?$\n?"


def clean(name: str) -> str:
    """A name as it stands in a tool's."""
    return re.sub("[^A-Za-z0-9_]", "_", name)


def rows(text: SourceMap) -> Iterator[ListedRow]:
    """Each row ends with its file, under an alias for its root."""
    for listing in text.matches(
        r"^### Available skills\n(?s:.*?)(?=^###|</skills_instructions>|\Z)"
    ):
        roots = dict(re.findall(r"^- `(r\d+)` = `(.*)`$", text.text, re.MULTILINE))
        for row in text.matches(r"^- (.+?): (?:(.*) )?\(file: (.*)\)$\n?", *listing.span()):
            alias, slash, rest = row[3].partition("/")
            yield ListedRow(
                PartKind.SKILL, row[1], row[2], row.span(), roots.get(alias, alias) + slash + rest
            )


def frame(text: SourceMap, prediction: Prediction) -> None:
    """Codex names no instruction file, so those are found by their content alone."""
    labels = {f"mcp__{clean(spec.label)}": spec.label for spec in prediction.servers}
    for section in text.matches(r"^<tools>\n(?s:.*?)</tools>"):
        for line in text.matches(_SERVER_LINE, *section.span()):
            text.claim(*line.span(), server_part(prediction, labels.get(line[1], line[1])))
    text.claim_all(r"\A<environment_context>(?s:.*)", own_part("environment"))
    text.claim_all(
        r"\A# AGENTS\.md instructions.*\n\n<INSTRUCTIONS>|^--- project-doc ---$|^</INSTRUCTIONS>",
        own_part("headings"),
    )


def deferred_servers(request: Request) -> list[str]:
    """A search for each server whose tools are held back: the words of its namespace."""
    sections = [block.text for block in request.blocks if block.text.startswith("<tools>")]
    names = (name for text in sections for name in re.findall(_SERVER_LINE, text, re.MULTILINE))
    labels = (name.removeprefix("mcp__") for name in names)
    return [f"{label} {label.replace('_', ' ')}" for label in labels]


def search_results(body: Record) -> list[list[str]]:
    """Hits come grouped by their namespace."""
    items = records_of(body.get("input"))
    outputs = {
        item.get("call_id"): item for item in items if item.get("type") == "tool_search_output"
    }
    calls = [item.get("call_id") for item in items if item.get("type") == "tool_search_call"]
    found = [parse_request({"tools": dig(outputs.get(call), "tools")}).tools for call in calls]
    return [[tool.name for tool in tools if not tool.is_namespace] for tools in found]
