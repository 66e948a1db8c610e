"""The rows of `why` for what is not one entry: servers, plugins, and things that are missing."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.analysis.advice.copies import without_equal_copies
from shelfscope.analysis.answers.cuts import plugin_folder
from shelfscope.analysis.answers.recent_use import RecentRuns, RecentUse, failures_of, plugin_of
from shelfscope.analysis.answers.stray_skills import name_and_folder, why_unread
from shelfscope.analysis.answers.treatment import Treatment
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.text import count
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context, Evidence
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind, Status
from shelfscope.sources.plan import ServerSpec, is_within

ADD_ASK = "Add --ask, which starts the host against a stand-in."


class PromptWithUse(NamedTuple):
    """A host's or the Catalog's prompt, with its servers and how runs used its entries."""

    context: Context
    use: RecentUse
    servers: Sequence[ServerSpec]

    @classmethod
    def of_host(cls, host: HostBuilder, runs: RecentRuns) -> "PromptWithUse":
        entries = without_equal_copies(host.context.entries, host.host_env)
        use = RecentUse.of_host(host, runs)
        return cls(host.context._replace(entries=entries), use, host.prediction.servers)


def unopened_skill_row(file: str) -> Treatment:
    """A skill that no host has opened."""
    return Treatment("", PartKind.SKILL, name_and_folder(file)[0], Status.LEFT_OUT, file)


def absent_row(context: Context, like: Treatment, host_env: HostEnvironment) -> Treatment:
    reason, fix = f"{context.title} has no {like.kind} of this name", ""
    if like.kind == PartKind.SKILL and not context.is_catalog and like.source:
        reason, fix, *_ = why_unread(like.source, context.host, host_env)
    elif like.kind == PartKind.INSTRUCTIONS:
        reason = f"{context.title} does not read {like.name}"
    return Treatment(context.host, like.kind, like.name, Status.LEFT_OUT, reason=reason, fix=fix)


def with_evidence(builder: PromptWithUse, row: Treatment) -> Treatment:
    """The row with its tool's failures, or with whether its lack of use means anything yet."""
    if row.used == 0:
        files = [row.source] if row.source else []
        if row.kind == "plugin":
            files = [e.file for e in builder.context.entries if plugin_of(e.owner) == row.name]
        return row._replace(too_early=builder.use.is_too_early(files))
    if row.used and row.kind == PartKind.TOOL:
        runs = builder.use.for_source(row.source).runs
        return row._replace(failures=tuple(failures_of(row.name, runs).most_common()))
    return row


def server_row(builder: PromptWithUse, spec: ServerSpec) -> Treatment:
    context, owner = builder.context, f"server {spec.label}"
    used = builder.use.times_used("server", spec.label, spec.file)
    row = Treatment(
        context.host, "server", spec.label, Status.LEFT_OUT, spec.file, spec.line, used=used
    )
    if spec.off:
        return row._replace(reason=spec.off, fix=spec.off_fix, off=not spec.off_fix)
    tools = [
        e
        for e in context.entries
        if owner == e.owner or getattr(e.doc, "label", None) == spec.label
    ]
    text = "\n".join(part.text.strip() for part in context.parts if part.owner == owner)
    if not text and context.evidence is Evidence.PREDICTED:
        fix = "Add --connect." if context.is_catalog else ADD_ASK
        return row._replace(
            status=Status.AT_RISK, reason="it is declared, but files cannot tell its tools", fix=fix
        )
    return _summed(row, tools)._replace(text=text)


def _summed(row: Treatment, entries: Sequence[Entry]) -> Treatment:
    """A group has the worst status, and that cause, among what the user has not turned off."""
    counted = [entry for entry in entries if not entry.is_off] or entries
    worst = min(counted, key=lambda entry: list(Status).index(entry.status), default=None)
    if worst is None:
        return row._replace(status=Status.WHOLE, reason="it has no tools")
    tally = ", ".join(f"{n} {word}" for word, n in Counter(e.word for e in entries).items())
    reason = "; ".join(
        filter(None, [f"{count(len(entries), 'entry', 'entries')}: {tally}", worst.cause.reason])
    )
    return row._replace(status=worst.status, reason=reason, fix=worst.cause.fix, off=worst.is_off)


def plugin_rows(builder: PromptWithUse, name: str, paths: set[str]) -> Iterator[Treatment]:
    context = builder.context
    owned = [entry for entry in context.entries if plugin_of(entry.owner)]
    inside = {
        plugin_of(e.owner)
        for e in owned
        if any(is_within(e.file, p) and os.path.exists(os.path.join(p, "skills")) for p in paths)
    }
    for plugin in inside if len(inside) == 1 else [name]:
        if entries := [entry for entry in owned if plugin_of(entry.owner) == plugin]:
            used = builder.use.times_used("plugin", plugin, entries[0].file)
            text = "".join(part.text for part in context.parts if plugin_of(part.owner) == plugin)
            source = plugin_folder(entries[0].file)
            yield _summed(
                Treatment(
                    context.host, "plugin", plugin, Status.WHOLE, source, text=text, used=used
                ),
                entries,
            )


def unlisted_tool_rows(builder: PromptWithUse, name: str) -> Iterator[Treatment]:
    """A tool that is in no file: the host's own, or a server's that has not been asked for."""
    context = builder.context
    used = builder.use.times_used("tool", name, None)
    row = Treatment(context.host, "tool", name, Status.AT_RISK, used=used)
    for part in context.parts:
        if part.name == name and part.source is None and part.kind in PICKED_KINDS:
            status = Status.WHOLE if part.is_definition or ": " in part.text else Status.NAME_ONLY
            yield row._replace(
                kind=part.kind, status=status, reason=f"it is {context.title}'s own", text=part.text
            )
            return
    if context.is_catalog or context.evidence is not Evidence.PREDICTED:
        return
    host = registry.host(context.host)
    for spec in builder.servers:
        if name.startswith(host.tool_name(spec, "X").removesuffix("X")):
            used = builder.use.times_used("tool", name, spec.file)
            yield server_row(builder, spec)._replace(kind="tool", name=name, used=used)
            return
    if used:
        yield row._replace(
            reason="runs called it, but files cannot tell whether it is sent", fix=ADD_ASK
        )
