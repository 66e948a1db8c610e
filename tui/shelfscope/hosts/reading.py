"""A request to a Context: which file each byte came from, and what became of each entry.

The files' own words are matched first and the host's framing second. So when a host changes its
framing, a file's text is still traced, and the rest is still there as `other`.
"""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from shelfscope.core.jsontext import compact
from shelfscope.core.text import clip
from shelfscope.hosts import registry
from shelfscope.hosts.capture import Capture
from shelfscope.hosts.common import PROMPT, own_part
from shelfscope.hosts.prediction import all_tools_of
from shelfscope.hosts.protocol import ListedRow, Prediction
from shelfscope.prompts.attribution import SourceMap, claim_content
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.request import Request, SentTool
from shelfscope.sources.entries import Cause, Entry, PartKind, Status

# Fewer characters than this could stand anywhere by chance.
_TELLING = 12


def read_request(
    name: str,
    request: Request,
    prediction: Prediction,
    evidence: Evidence,
    unnamed: Iterable[str] = (),
) -> Context:
    """`seen` tells which files there are.

    `unnamed` are tools that the host holds and does not name.
    """
    reading = _Reading(name, prediction)
    divisions = [SourceMap(block) for block in request.blocks]
    prompt = [d for d in divisions if d.role in ("system", "user")]
    for part in prediction.instructions:
        claim_content(sorted(prompt, key=lambda d: d.role != "user"), part)
    for division in prompt:
        for row in list(reading.host.rows(division)):
            division.claim(*row.span, reading.take(row))
    tools = [reading.take_tool(tool) for tool in request.tools]
    reading.find_by_content(prompt)
    reading.find_among_choices(request.tools)
    reading.hold_back(unnamed)
    parts = list(tools)
    for division in divisions:
        if division in prompt:
            reading.host.frame(division, prediction)
        parts += division.parts(_rest(division, evidence))
    entries = reading.entries(parts)
    return Context(name, reading.host.title, None, evidence, tuple(parts), entries, request.model)


def captured_context(name: str, captured: Capture, prediction: Prediction) -> Context:
    """The context of a capture, with what was asked and where the rules were wrong."""
    unnamed = list(captured.unnamed)
    context = read_request(name, captured.request, prediction, Evidence.CAPTURED, unnamed)
    notes = [
        f"Asked with no terminal and no sign-in, for the model {context.model}.",
        *captured.notes,
    ]
    overruled = [entry.name for entry in context.entries if entry.predicted]
    if overruled:
        notes.append(
            f"The host disagrees with the prediction on: {clip(', '.join(overruled), 300)}."
        )
    return context._replace(version=captured.version, notes=tuple(notes))


def _rest(division: SourceMap, evidence: Evidence) -> Part:
    if division.role == "system":
        return own_part("prompt")
    message = Part(PartKind.MESSAGE, division.role, None)
    if division.role != "user" or evidence is Evidence.RECORDED:
        return message
    division.claim_all(rf"^{PROMPT}$", message)
    return Part(PartKind.OTHER, "not recognised", None)


def _plain(text: str) -> str:
    return " ".join(html.unescape(text).split())


def _status(entry: Entry, shown: str | None) -> Status:
    if shown is None:
        return Status.NAME_ONLY
    whole, kept = _plain(entry.disclosure), _plain(shown)
    start = re.sub(r"(…|\.\.\.)$", "", kept).rstrip()
    if kept != whole and len(start) < len(whole) and whole.startswith(start[:-5]):
        return Status.CUT
    return Status.WHOLE


class _Reading:
    def __init__(self, name: str, prediction: Prediction) -> None:
        self.name, self.host, self.prediction = name, registry.host(name), prediction
        self.files = [entry for entry in prediction.entries if entry.kind is not PartKind.TOOL]
        self.listed: dict[str, Entry] = {}
        self.tools: dict[str, Entry] = {}
        self.by_name = defaultdict(list)
        for entry in self.files:
            self.by_name[entry.kind is PartKind.AGENT, entry.name].append(entry)
        self.by_path = {entry.file: entry for entry in self.files}
        running = [spec for spec in prediction.servers if not spec.off]
        prefixes = {self.host.tool_name(spec, "X").removesuffix("X"): spec for spec in running}
        self.prefixes = sorted(prefixes.items(), key=lambda item: -len(item[0]))

    @cached_property
    def by_real_path(self) -> dict[str, Entry]:
        return {os.path.realpath(path): entry for path, entry in self.by_path.items()}

    def _entry_for(self, row: ListedRow) -> Entry | None:
        if row.location is not None:
            return self.by_path.get(row.location) or self.by_real_path.get(
                os.path.realpath(row.location)
            )
        named = [
            e
            for e in self.by_name[row.kind is PartKind.AGENT, row.name]
            if e.file not in self.listed
        ]
        start = _plain(row.shown or "")[:200].rstrip("….")
        same_words = [e for e in named if start and _plain(e.disclosure).startswith(start)]
        expected = [e for e in same_words or named if e.status is not Status.LEFT_OUT]
        # With neither its words nor the rules on its side, the row is the host's own of that name.
        return next(iter(expected or same_words), None)

    def _note(self, entry: Entry, status: Status, shown: str | None, listed: str) -> None:
        self.listed[entry.file] = self._overrule(entry, status)._replace(shown=shown, listed=listed)

    def _overrule(self, entry: Entry, status: Status) -> Entry:
        if entry.status is status:
            return entry
        if entry.status is Status.AT_RISK:
            return entry._replace(status=status)
        reason = (
            f"{self.host.title} did this, where the rules of {self.host.version} say {entry.status}"
        )
        cause = Cause(reason, "Trust the host. Its release or its arguments may differ.")
        return entry._replace(status=status, cause=cause, predicted=entry.status)

    def take(self, row: ListedRow) -> Part:
        if row.kind is PartKind.TOOL:
            reason = "it is deferred: the model must search for it before it can use it"
            return self._tool(row.name, Status.NAME_ONLY, None, Cause(reason))
        entry = self._entry_for(row)
        if entry is None:
            return Part(row.kind, row.name, None)
        self._note(entry._replace(name=row.name), _status(entry, row.shown), row.shown, "")
        return Part(entry.kind, row.name, entry.file, owner=entry.owner)

    def _tool(self, name: str, status: Status, shown: str | None, cause: Cause) -> Part:
        spec = next(
            (spec for prefix, spec in self.prefixes if f"{name}__".startswith(prefix)), None
        )
        if spec is None:
            return Part(PartKind.TOOL, name, None)
        owner = f"server {spec.label}"
        if not any(f"{name}__" == prefix for prefix, _ in self.prefixes):
            cause = cause._replace(line=spec.line)
            self.tools[name] = Entry(
                name, PartKind.TOOL, spec.file, status, cause, shown or "", shown, owner=owner
            )
        return Part(PartKind.TOOL, name, spec.file, owner=owner)

    def take_tool(self, tool: SentTool) -> Part:
        status, cause = Status.WHOLE, Cause()
        if tool.description.endswith("[truncated]"):
            status = Status.CUT
            cause = Cause(f"{self.host.title} cuts a long description", "Shorten it.", "host-cuts")
        # Some hosts list their agents inside the definition of the tool that starts one.
        for entry in self.files:
            is_agent = entry.kind is PartKind.AGENT and entry.listed
            if is_agent and compact(entry.listed.strip())[1:-1] in tool.text:
                self._note(entry, Status.WHOLE, entry.disclosure, "")
        return self._tool(tool.name, status, tool.description, cause)._replace(text=tool.text)

    def find_by_content(self, divisions: Sequence[SourceMap]) -> None:
        """The entries that no known framing lists, by their own words."""
        for entry in sorted(self.files, key=lambda entry: entry.status is Status.LEFT_OUT):
            text = (entry.shown or entry.disclosure).strip()
            if entry.file in self.listed or len(text) < _TELLING:
                continue
            for division in divisions:
                at = division.find(text)
                if at >= 0 and entry.name in division.text[max(at - 300, 0) : at + len(text) + 300]:
                    division.claim(
                        at,
                        at + len(text),
                        Part(entry.kind, entry.name, entry.file, owner=entry.owner),
                    )
                    self._note(entry, _status(entry, text), text, "")
                    break

    def find_among_choices(self, tools: Sequence[SentTool]) -> None:
        """A skill that no list holds may still be a choice of the tool that opens skills."""
        choices = "".join(tool.text for tool in tools if tool.name == self.host.skill_tool)
        for entry in self.files:
            is_missed = entry.kind is PartKind.SKILL and entry.file not in self.listed
            if is_missed and entry.listed and compact(entry.name) in choices:
                self._note(entry, Status.NAME_ONLY, None, "")

    def _unnamed(self) -> Cause:
        reason = f"it is deferred, and {self.host.title} does not send even its name"
        return Cause(reason, "Say what the server is for in the first line of its instructions.")

    def hold_back(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.tools.keys()):
            self._tool(name, Status.LEFT_OUT, None, self._unnamed())

    def entries(self, parts: Sequence[Part]) -> tuple[Entry, ...]:
        entries = []
        for entry in self.files:
            absent = self._overrule(entry, Status.LEFT_OUT)._replace(shown=None, listed="")
            entries.append(self.listed.get(entry.file, absent))
        entries += self.tools.values()
        entries += [
            e
            for e in self.prediction.entries
            if e.kind is PartKind.TOOL and e.name not in self.tools
        ]
        with_tools = {entry.owner for entry in self.tools.values()}
        for _, spec in self.prefixes:
            owner = f"server {spec.label}"
            if owner in with_tools:
                continue
            if any(part.owner == owner for part in parts):
                entries.append(all_tools_of(self.host, spec, self._unnamed()))
            else:
                reason = (
                    f"the server {spec.label!r} is missing: it failed, "
                    "was too slow, or has no tools"
                )
                fix = f"Try it with `shelfscope servers --host {self.name} --connect`."
                cause = Cause(reason, fix, "server-missing")
                entries.append(all_tools_of(self.host, spec, cause))
        return tuple(entries)
