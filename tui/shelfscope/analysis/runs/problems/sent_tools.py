"""The checks of tools and schemas, on the tools that a run really sent."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from shelfscope.analysis.runs.problems.places import line_in_file
from shelfscope.base.findings import Finding, Severity
from shelfscope.prompts.provider_rules import count_findings, tool_breaches
from shelfscope.prompts.request import SentTool
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.model import Answerer, EventKind, Run
from shelfscope.sources.tools.definitions import ToolDoc, ToolPlace, read_tool

_PROVIDERS = {
    "anthropic": r"claude-",
    "openai": r"^(gpt-(?!oss)|o\d(-|$))",
    "gemini": r"^(models/)?gemini-",
}
# These are about what an MCP client or the Catalog takes, and no provider minds.
_NOT_FOR_REQUESTS = ("no-schema", "lookalike-characters")
# These say only that a request would be refused, so its acceptance disproves them.
_PREDICTIONS = (
    "provider-name", "provider-schema", "provider-count", "schema-root-type", "null-field",
)  # fmt: skip


class SentTools:
    """The distinct lists of tools that a run sent, and the turns that sent each."""

    def __init__(self) -> None:
        self._lists: dict[tuple[str, ...], tuple[Sequence[SentTool], list[int]]] = {}
        self._latest: tuple[Sequence[SentTool], list[int]] = (), []

    def add(self, turn: int, tools: Sequence[SentTool]) -> None:
        """Note the tools of a turn."""
        if tools is not self._latest[0]:
            _, turns = self._lists.setdefault(tuple(tool.text for tool in tools), (tools, []))
            self._latest = tools, turns
        self._latest[1].append(turn)

    def findings(self, run: Run, is_host: bool) -> Iterator[Finding]:
        """Each fault once, at the first turn that had it. A host's own tools are left out."""
        reported = set()
        for tools, turns in self._lists.values():
            if is_host:
                tools = [tool for tool in tools if tool.name.startswith("mcp_")]
            provider = _provider(run, turns[0])
            functions = tuple((tool.text, tool.pointer) for tool in tools if tool.input_schema)
            found = _of_tools(functions, provider)
            is_accepted = bool(found) and _was_accepted(run, turns)
            for finding in found:
                key = finding.code, finding.subject
                if key in reported or (is_accepted and _is_disproved(finding)):
                    continue
                reported.add(key)
                if is_accepted and finding.severity is Severity.ERROR:
                    message = f"{finding.message}; this request was accepted all the same"
                    finding = finding._replace(severity=Severity.WARNING, message=message)
                line = line_in_file(run, turns[0], finding.pointer or "")
                yield finding._replace(file=run.file, line=line)


def _is_disproved(finding: Finding) -> bool:
    """A rule that the provider documents still matters, as a gateway may have hidden the fault."""
    if finding.code == "bad-tool":
        return True
    return finding.code in _PREDICTIONS and finding.severity is not Severity.ERROR


def _provider(run: Run, number: int) -> str | None:
    """Whose rules apply. A trace has the tools in a shape of its own, so none do there."""
    turn = run.turns[number]
    if run.exchange_at(turn) is None:
        return None
    return next((name for name, model in _PROVIDERS.items() if re.search(model, turn.model)), None)


def _was_accepted(run: Run, numbers: Sequence[int]) -> bool:
    """Whether a provider answered any of these turns. A stand-in accepts anything."""
    asked = {n for n in numbers if run.turns[n].answered_by != Answerer.STAND_IN}
    if any(run.turns[n].stop_reason or any(run.turns[n].tokens) for n in asked):
        return True
    answers = (EventKind.ASSISTANT, EventKind.CALL)
    return any(event.turn in asked for event in run.events if event.kind in answers)


@lru_cache(maxsize=256)
def _of_tools(tools: tuple[tuple[str, str], ...], provider: str | None) -> list[Finding]:
    """The findings of a list of tools, each given as its definition and its pointer."""
    checked = [_of_tool(text, pointer, provider) for text, pointer in tools]
    found = [finding for _, findings in checked for finding in findings]
    if provider:
        found += count_findings([doc for doc, _ in checked], provider)
    return found


@lru_cache(maxsize=4096)
def _of_tool(text: str, pointer: str, provider: str | None) -> tuple[ToolDoc, list[Finding]]:
    # jsonschema is slow to import, and a run with no tools does not need it.
    from shelfscope.analysis.tool_checks import definition_findings

    doc = read_tool(loaded(text), ToolPlace("", 1, pointer), None)
    found = [_as_sent(each, doc) for each in doc.findings if each.code not in _NOT_FOR_REQUESTS]
    if doc.tool:
        found += (_as_sent(each, doc) for each in definition_findings(doc))
    # Gemini's rules are for its own API, and the Responses API takes longer names than Chat.
    is_chat = doc.place.pointer.endswith("/function")
    if doc.tool and provider and (provider == "openai" or not is_chat):
        for each in tool_breaches(doc, provider):
            if is_chat or "which Chat rejects" not in each.message:
                inner = (each.pointer or "").removeprefix(doc.place.pointer)
                found.append(each._replace(subject=(doc.name, inner, each.fix)))
    return doc, found


def _as_sent(finding: Finding, doc: ToolDoc) -> Finding:
    """Rewords a finding that tells what the Catalog would do with the tool."""
    if finding.code == "no-tool-description":
        message = f"{doc.name} was sent with no description"
        return finding._replace(severity=Severity.NOTE, message=message)
    if finding.code == "bad-schema":
        return finding._replace(fix=f"Fix `{doc.schema_key}`.")
    return finding._replace(pointer=finding.pointer or doc.place.pointer)
