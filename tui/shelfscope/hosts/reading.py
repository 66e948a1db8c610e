"""Reads a host's request as a Context, with the status of each skill, agent and tool."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from shelfscope.base.encoding import decode
from shelfscope.base.files import SKILL_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import compact
from shelfscope.base.text import clip
from shelfscope.hosts import registry
from shelfscope.hosts.capture import Capture
from shelfscope.hosts.common import PROMPT, own_part
from shelfscope.hosts.prediction import all_tools_of
from shelfscope.hosts.protocol import ListedRow, Prediction
from shelfscope.prompts.attribution import Framing, SourceMap, attribute
from shelfscope.prompts.blame.framing import FolderFraming
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.request import Request, SentTool
from shelfscope.sources.entries import Cause, Entry, PartKind, Status

# A description shorter than this could match by chance.
_SHORTEST_MATCH = 12

# How Claude Code and Codex open the message in which they give the model a skill's body.
_LOADED_SKILL = re.compile(
    r"Base directory for this skill: (.+)"
    r"|<skill>\s*<name>.*</name>\s*<path>(.+)[/\\]SKILL\.md</path>"
)


def read_request(
    name: str,
    request: Request,
    prediction: Prediction,
    evidence: Evidence,
    unnamed: Iterable[str] = (),
    folder: str = "",
) -> Context:
    """The request as a Context. `prediction` supplies the files.

    `unnamed` are tools that the host has but does not name. If `folder` is given, the tools'
    results are traced to its files.
    """
    results = FolderFraming(request, folder) if folder else Framing()
    framing = _HostFraming(name, prediction, evidence, results)
    parts = attribute(request, prediction.instructions, framing)
    framing.find_among_choices(request.tools)
    framing.add_unnamed_tools(unnamed)
    entries = framing.entries(parts)
    return Context(name, framing.host.title, None, evidence, parts, entries, request.model)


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


class _HostFraming(Framing):
    """Claims a host's own lists and tags, and notes how each entry appears in them."""

    def __init__(
        self, name: str, prediction: Prediction, evidence: Evidence, results: Framing
    ) -> None:
        self.evidence, self._results = evidence, results
        self.name, self.host, self.prediction = name, registry.host(name), prediction
        listed_kinds = (PartKind.SKILL, PartKind.COMMAND, PartKind.AGENT)
        self.files = [entry for entry in prediction.entries if entry.kind in listed_kinds]
        self.listed: dict[str, Entry] = {}
        self.tools: dict[str, Entry] = {}
        self.by_name = defaultdict(list)
        for entry in self.files:
            self.by_name[entry.kind is PartKind.AGENT, entry.name].append(entry)
        self.by_path = {entry.file: entry for entry in self.files}
        running = [spec for spec in prediction.servers if not spec.off]
        prefixes = {self.host.tool_name(spec, "X").removesuffix("X"): spec for spec in running}
        self.prefixes = sorted(prefixes.items(), key=lambda item: -len(item[0]))

    def claim(self, blocks: Sequence[SourceMap]) -> None:
        for block in blocks:
            self._claim_loaded_skill(block)
            for row in list(self.host.rows(block)):
                block.claim(*row.span, self._row_part(row))
        self._find_by_content(blocks)
        for block in blocks:
            self.host.frame(block, self.prediction)

    def _claim_loaded_skill(self, block: SourceMap) -> None:
        """Claim the lines of a skill's body, in a message that starts by naming its folder."""
        loaded = _LOADED_SKILL.match(block.text)
        path = os.path.join(loaded[1] or loaded[2], "SKILL.md") if loaded else ""
        entry = self.by_path.get(path) or (path and self.by_real_path.get(os.path.realpath(path)))
        if not (loaded and entry):
            return
        try:
            lines = decode(read_bytes(entry.file, SKILL_LIMIT)).split("\n")
        except Unreadable:
            return
        position = loaded.end()
        has_front_matter = lines[0].strip() == "---" and "---" in lines[1:]
        first = lines.index("---", 1) + 1 if has_front_matter else 0
        for number, line in enumerate(map(str.strip, lines[first:]), first + 1):
            at = block.find(line, position, whole_lines=True) if line else -1
            if at >= 0:
                position = at + len(line)
                block.claim(
                    at, position, Part(PartKind.INSTRUCTIONS, entry.name, entry.file, line=number)
                )

    def claim_result(self, block: SourceMap) -> None:
        self._results.claim_result(block)

    def unclaimed(self, block: SourceMap) -> Part:
        if block.role == "system":
            return own_part("prompt")
        message = super().unclaimed(block)
        if block.role != "user" or self.evidence is Evidence.RECORDED:
            return message
        block.claim_all(rf"^{PROMPT}$", message)
        return Part(PartKind.OTHER, "not recognised", None)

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
        # If neither the description nor the prediction matches, it is the host's built-in one.
        return next(iter(expected or same_words), None)

    def _note(self, entry: Entry, status: Status, shown: str | None, listed: str) -> None:
        self.listed[entry.file] = self._overrule(entry, status)._replace(shown=shown, listed=listed)

    def _overrule(self, entry: Entry, status: Status) -> Entry:
        if entry.status is status:
            return entry
        if entry.status is Status.AT_RISK:
            return entry._replace(
                status=status, cause=Cause() if status is Status.WHOLE else entry.cause
            )
        reason = (
            f"{self.host.title} did this, where the rules of {self.host.version} say {entry.status}"
        )
        cause = Cause(reason, "Trust the host. Its release or its arguments may differ.")
        return entry._replace(status=status, cause=cause, predicted=entry.status)

    def _row_part(self, row: ListedRow) -> Part:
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

    def tool_part(self, tool: SentTool) -> Part:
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

    def _find_by_content(self, blocks: Sequence[SourceMap]) -> None:
        """Find the entries that are in no known list, by their descriptions."""
        for entry in sorted(self.files, key=lambda entry: entry.status is Status.LEFT_OUT):
            text = (entry.shown or entry.disclosure).strip()
            if entry.file in self.listed or len(text) < _SHORTEST_MATCH:
                continue
            for block in blocks:
                at = block.find(text)
                if at >= 0 and entry.name in block.text[max(at - 300, 0) : at + len(text) + 300]:
                    block.claim(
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

    def add_unnamed_tools(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.tools.keys()):
            self._tool(name, Status.LEFT_OUT, None, self._unnamed())

    def _instructions(self, parts: Sequence[Part]) -> Iterator[Entry]:
        sent = {
            os.path.realpath(p.source)
            for p in parts
            if p.kind is PartKind.INSTRUCTIONS and p.source
        }
        for entry in self.prediction.entries:
            if entry.kind is PartKind.INSTRUCTIONS:
                is_sent = os.path.realpath(entry.file) in sent
                if is_sent == (entry.status is Status.LEFT_OUT):
                    entry = self._overrule(entry, Status.WHOLE if is_sent else Status.LEFT_OUT)
                yield entry if is_sent else entry._replace(shown=None)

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
        entries += self._instructions(parts)
        entries += [entry for entry in self.prediction.entries if entry.kind is PartKind.HOOK]
        with_tools = {entry.owner for entry in self.tools.values()}
        for _, spec in self.prefixes:
            owner = f"server {spec.label}"
            if owner in with_tools:
                continue
            if any(part.owner == owner for part in parts):
                entries.append(all_tools_of(self.host, spec, self._unnamed()))
            else:
                reason = f"the server {spec.label!r} is missing from the request"
                fix = f"Try it with `shelfscope servers --host {self.name} --connect`."
                cause = Cause(reason, fix, "server-missing")
                entries.append(all_tools_of(self.host, spec, cause))
        return tuple(entries)
