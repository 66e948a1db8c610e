"""The headings by which Claude Code marks out the parts of its request."""

import re
from collections.abc import Iterator

from shelfscope.base.jsontext import Record, records_of
from shelfscope.hosts.common import file_part, hook_part, own_part, server_part
from shelfscope.hosts.protocol import ListedRow, Prediction
from shelfscope.prompts.attribution import SourceMap
from shelfscope.sources.entries import PartKind

_TO_BLANK_LINE = r"(?s:.*?)(?=\n\n|\n</system-reminder>|\Z)"
_NEXT_SECTION = (
    r"(?=\n\n(?:# (?:Environment|Unavailable MCP|Output Style|MCP Server)"
    r"|The following (?:skills|deferred|MCP)"
    r"|Today's date|You are powered|Available agent|\w+(?::\w+)? hook )|\n</system-reminder>|\Z)"
)

# For each kind, the pattern of its list and that of one row.
_LISTS = {
    PartKind.SKILL: (
        rf"^The following skills are available.*\n\n({_TO_BLANK_LINE})",
        r"^- (?P<name>.+?)(?: \(\S+\))?(?:: (?P<shown>.*(?:\n(?!- ).+)*))?$\n?",
    ),
    PartKind.AGENT: (
        rf"^Available agent types.*\n((?s:.*?)){_NEXT_SECTION}",
        r"^- (?P<name>.+?): (?P<shown>(?s:.*?)) \(Tools: .*\)$\n?",
    ),
    PartKind.TOOL: (
        rf"^The following deferred tools are.*\n({_TO_BLANK_LINE})",
        r"^(?P<name>\S+)$\n?",
    ),
}


def rows(text: SourceMap) -> Iterator[ListedRow]:
    """Skills and commands share one list. Agents and deferred tools each have another."""
    for kind, (listing, row) in _LISTS.items():
        for found in text.matches(listing):
            for line in text.matches(row, *found.span(1)):
                yield ListedRow(kind, line["name"], line.groupdict().get("shown"), line.span())


def frame(text: SourceMap, prediction: Prediction) -> None:
    """Files, hooks and servers; then the rest of each reminder is the host's own."""
    file = (
        r"^Contents of ((?:/|\w:\\).+) \([^()\n]*\):\n(?s:.*?)"
        r"(?=\n\nContents of |\n</system-reminder>|\Z)"
    )
    for found in text.matches(file):
        text.claim(*found.span(), file_part(found[1]))
    for found in text.matches(
        rf"^(\w+)(?::\w+)? hook (?:success|additional context): ((?s:.*?)){_NEXT_SECTION}"
    ):
        text.claim(*found.span(), hook_part(prediction, found[1], found[2]))
    labels = "|".join(re.escape(spec.label) for spec in prediction.servers) or r"\S+"
    for section in text.matches(rf"^# MCP Server Instructions\n(?s:.*?){_NEXT_SECTION}"):
        for found in text.matches(
            rf"^## ({labels})\n(?s:.*?)(?=\n\n## (?:{labels})\n|\Z)", *section.span()
        ):
            text.claim(*found.span(), server_part(prediction, found[1]))
    text.claim_all(r"^<system-reminder>\n(?s:.*?)</system-reminder>", own_part("reminder"))


def search_results(body: Record) -> list[list[str]]:
    """A result is a list of references, or a sentence if nothing matches."""
    blocks = [
        block
        for message in records_of(body.get("messages"))
        for block in records_of(message.get("content"))
    ]
    results = {block.get("tool_use_id"): block.get("content") for block in blocks}
    calls = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
    return [
        [hit["tool_name"] for hit in records_of(results.get(call)) if "tool_name" in hit]
        for call in calls
    ]
