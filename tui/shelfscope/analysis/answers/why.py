"""What each prompt builder does with one skill, tool, server, plugin, hook or file, and why."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from shelfscope.analysis.advice import standings
from shelfscope.analysis.answers.cuts import plugin_folder
from shelfscope.analysis.answers.recent_use import RecentRuns, RecentUse, plugin_of
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.errors import invalid, nearest
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count
from shelfscope.catalog.index import Listed
from shelfscope.catalog.search.bm25 import Bm25
from shelfscope.catalog.tool_names import short_names
from shelfscope.hosts import registry
from shelfscope.hosts.prediction import hosts_set_up
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.context import CATALOG, Context, Evidence
from shelfscope.sources.entries import OFF, PICKED_KINDS, Entry, PartKind, Status
from shelfscope.sources.plan import ServerSpec, is_within
from shelfscope.sources.snapshot import Snapshot

_MOST_RIVALS = 3
_ASK = "Add --ask, which starts the host against a stand-in."


class Treatment(NamedTuple):
    """One builder's treatment of one thing. `text` is exactly what the model gets of it.

    `used` is None if no run was found, or if such a thing is never called.
    """

    host: str
    kind: str | None
    name: str
    status: Status
    source: str | None = None
    line: int = 1
    reason: str = ""
    fix: str = ""
    text: str = ""
    used: int | None = None
    off: bool = False
    description: str = ""

    @property
    def word(self) -> str:
        return OFF if self.off else self.status

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict() | {
            key: getattr(self, key) or None for key in ("reason", "fix", "text")
        }
        return {key: value for key, value in fields.items() if key != "description"}


class Explanation(NamedTuple):
    """`treatments` has the hosts that are in use first."""

    name: str
    treatments: list[Treatment]
    rivals: list[Entry]
    try_command: str | None


class _Builder(NamedTuple):
    context: Context
    use: RecentUse
    servers: Sequence[ServerSpec]


def _names_of(entry: Entry) -> set[str]:
    """A plugin's or a server's prefix may be left out, and a skill also goes by its folder."""
    folder, file = os.path.split(entry.file)
    if entry.kind is PartKind.TOOL:
        label = entry.owner.removeprefix("server ") or getattr(entry.doc, "label", "") or ""
        return {entry.label, *short_names(entry.name, label)}
    names = {entry.label, *short_names(entry.name)}
    if entry.kind is PartKind.HOOK:
        return names | {entry.name.removesuffix(" hook")}
    return names | {os.path.basename(folder) if file.lower() == "skill.md" else file}


class Explainer:
    """`snapshot` is given only if the folder has a Catalog of its own."""

    def __init__(
        self, hosts: Sequence[HostBuilder], snapshot: Snapshot | None, runs: RecentRuns
    ) -> None:
        self._snapshot, self._host_env = snapshot, hosts[0].host_env
        set_up = hosts_set_up(self._host_env)
        last_run = {run.agent: run.started for run in reversed(runs.here)}
        hosts = sorted(hosts, key=lambda h: (-last_run.get(h.name, 0), h.name not in set_up))
        self.in_use = [h.name for h in hosts if h.name in (*last_run, *set_up)]
        self._builders = [
            _Builder(h.context, RecentUse.of_host(h, runs), h.prediction.servers) for h in hosts
        ]
        if snapshot:
            context = catalog_context(snapshot)
            use = RecentUse.of_catalog(context, runs.here)
            self._builders.insert(
                len(self.in_use), _Builder(context, use, snapshot.plan.declared_servers)
            )

    def scope_of_row(self, row: Treatment) -> str:
        """Which runs were counted for this row's `used`."""
        use = next(each.use for each in self._builders if each.context.host == row.host)
        counted = use.for_source(row.source)
        if counted is use.in_all_folders:
            return f"{counted.scope()}, in all folders"
        return counted._replace(in_all_folders=None).scope()

    def explain(self, asked: str) -> Explanation:
        """Raises an AxError with the nearest names if nothing has this name or path."""
        name = asked.strip()
        found = self._find(name) or self._find(name.lstrip("/$@"))
        if not found:
            names = {
                n
                for b in self._builders
                for e in b.context.entries
                for n in (e.name, plugin_of(e.owner))
            }
            names |= {spec.label for builder in self._builders for spec in builder.servers}
            recovery = "`shelfscope hosts` lists what was found. For a server's tool, add --ask."
            raise invalid(
                "explain",
                f"nothing is named {name!r}",
                recovery,
                nearest(name, filter(None, names)),
            )
        first = next(iter(found.values()))[0]
        rows = [
            row
            for b in self._builders
            for row in found.get(b.context.host)
            or [_absent(b.context, first, self._host_env.shown)]
        ]
        described = next(
            (row for row in rows if row.description and row.kind in PICKED_KINDS), None
        )
        return Explanation(name, rows, self._rivals(rows, described), self._try_command(rows))

    def _find(self, name: str) -> dict[str, list[Treatment]]:
        paths = {
            os.path.realpath(p)
            for p in (os.path.expanduser(name), self._host_env.path(name))
            if os.path.lexists(p)
        }
        paths |= {os.path.join(path, "SKILL.md") for path in paths}
        named = [e for b in self._builders for e in b.context.entries if name in _names_of(e)]
        # One file may have another name in each host.
        files = paths | {
            self._host_env.real_path(e.file) for e in named if e.kind is PartKind.SKILL
        }
        found = {}
        for builder in self._builders:
            entries = [
                entry
                for entry in builder.context.entries
                if name in _names_of(entry)
                or (
                    files
                    and not entry.name.endswith("*")
                    and self._host_env.real_path(entry.file) in files
                )
            ]
            rows = [
                *(self._of_entry(builder, entry) for entry in entries),
                *(
                    _of_server(builder, s)
                    for s in builder.servers
                    if name in short_names(s.label) or s.file in paths
                ),
                *_of_plugin(builder, name.partition("@")[0], paths),
            ]
            if rows := rows or list(_of_unlisted_tool(builder, name)):
                found[builder.context.host] = rows
        return found

    def _of_entry(self, builder: _Builder, entry: Entry) -> Treatment:
        context, reason, fix = builder.context, entry.cause.reason, entry.cause.fix
        if context.is_catalog and self._snapshot:
            lack = standings.Shortfalls(self._snapshot).of(entry)
            reason = standings.reason(self._snapshot, entry, lack).rstrip(".")
            fix = "Shorten an earlier description, or raise the ceiling." if lack else fix
        elif entry.kind is PartKind.HOOK and not reason:
            reason = f"it runs `{clip(Redactor()(entry.disclosure), 120)}`"
        parts = (p for p in context.parts if p.kind is entry.kind and p.source == entry.file)
        is_named = entry.kind in (PartKind.TOOL, PartKind.HOOK)
        text = "".join(
            p.text for p in parts if not is_named or entry.name in (p.name, f"{p.name} hook")
        )
        if entry.kind is PartKind.HOOK and entry.status is Status.WHOLE and not text:
            fix = _ASK if context.evidence is Evidence.PREDICTED else ""
        used = (
            builder.use.times_used(entry.kind, entry.name, entry.file)
            if entry.kind in PICKED_KINDS
            else None
        )
        return Treatment(
            context.host, entry.kind, entry.name, entry.status, entry.file, entry.line, reason, fix,
            text or entry.listed or entry.shown or "", used, entry.is_off, entry.disclosure,
        )  # fmt: skip

    @cached_property
    def _described(self) -> tuple[Bm25, dict[str, Entry]]:
        """An index of all that some model is told of, by name."""
        entries = (e for b in reversed(self._builders) for e in b.context.entries)
        known = {
            e.name: e
            for e in entries
            if e.kind in PICKED_KINDS
            and e.disclosure
            and not e.is_off
            and (e.admitted or e.status is not Status.LEFT_OUT)
        }
        return Bm25(
            [Listed("tool", name, entry.disclosure) for name, entry in known.items()]
        ), known

    def _rivals(self, rows: Sequence[Treatment], described: Treatment | None) -> list[Entry]:
        if described is None:
            return []
        (index, known), names = self._described, {row.name for row in rows}
        hits = index.search(described.description[:600], _MOST_RIVALS + len(names))
        files = {row.source for row in rows if row.kind != PartKind.TOOL}
        others = (hit for hit in hits if hit.entry.name not in names and len(hit.parts) > 1)
        return [known[h.entry.name] for h in others if known[h.entry.name].file not in files][
            :_MOST_RIVALS
        ]

    def _try_command(self, rows: Sequence[Treatment]) -> str | None:
        for row in sorted(
            rows, key=lambda row: row.status is Status.LEFT_OUT and row.host not in self.in_use
        ):
            if row.kind in PICKED_KINDS and row.source:
                whom = "--model FORMAT:NAME" if row.host == CATALOG else f"--host {row.host}"
                return f"shelfscope try 'A USER MESSAGE' {whom} --expect {shlex.quote(row.name)}"
        return None


def _absent(context: Context, like: Treatment, shown: Callable[[str], str]) -> Treatment:
    reason, fix = f"{context.title} has no {like.kind} of this name", ""
    if like.kind == PartKind.SKILL and not context.is_catalog and like.source:
        reason = f"{context.title} does not read {shown(like.source)}"
        fix = f"Link it into {registry.host(context.host).skills_folder}."
    return Treatment(context.host, like.kind, like.name, Status.LEFT_OUT, reason=reason, fix=fix)


def _of_server(builder: _Builder, spec: ServerSpec) -> Treatment:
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
        fix = "Add --connect." if context.is_catalog else _ASK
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


def _of_plugin(builder: _Builder, name: str, paths: set[str]) -> Iterator[Treatment]:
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


def _of_unlisted_tool(builder: _Builder, name: str) -> Iterator[Treatment]:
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
            yield _of_server(builder, spec)._replace(kind="tool", name=name, used=used)
            return
    if used:
        yield row._replace(
            reason="runs called it, but files cannot tell whether it is sent", fix=_ASK
        )
