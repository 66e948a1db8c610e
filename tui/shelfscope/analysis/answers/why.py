"""What each prompt builder does with one skill, tool, server, plugin, hook or file, and why."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from shelfscope.analysis.advice import standings
from shelfscope.analysis.advice.copies import without_equal_copies
from shelfscope.analysis.answers.cuts import plugin_folder
from shelfscope.analysis.answers.recent_use import RecentRuns, RecentUse, failures_of, plugin_of
from shelfscope.analysis.answers.stray_skills import (
    find_stray_skills,
    name_and_folder,
    skill_files_at,
    why_unread,
)
from shelfscope.analysis.answers.treatment import Explanation, Treatment
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.errors import AxError, invalid, nearest
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count
from shelfscope.catalog.index import Listed
from shelfscope.catalog.modes import matcher
from shelfscope.catalog.search.bm25 import Bm25
from shelfscope.catalog.tool_names import short_names
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.in_use import hosts_with_signs
from shelfscope.hosts.prediction import hosts_set_up
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.context import CATALOG, Context, Evidence
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind, Status
from shelfscope.sources.plan import ServerSpec, is_within
from shelfscope.sources.snapshot import Snapshot

_MOST_RIVALS = 3
_ASK = "Add --ask, which starts the host against a stand-in."


class _Builder(NamedTuple):
    context: Context
    use: RecentUse
    servers: Sequence[ServerSpec]

    @classmethod
    def of_host(cls, host: HostBuilder, runs: RecentRuns) -> "_Builder":
        entries = without_equal_copies(host.context.entries, host.host_env)
        use = RecentUse.of_host(host, runs)
        return cls(host.context._replace(entries=entries), use, host.prediction.servers)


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
    """Answers `why`. `snapshot` is given only if the folder has a Catalog of its own.

    `in_use` names the hosts that the user works with. It may be empty.
    """

    def __init__(
        self,
        hosts: Sequence[HostBuilder],
        snapshot: Snapshot | None,
        runs: RecentRuns,
        was_asked: bool = False,
    ) -> None:
        """If `was_asked` is set, the user has given --ask, and so is not advised to."""
        self._was_asked = was_asked
        self._snapshot, self._host_env = snapshot, hosts[0].host_env
        set_up = hosts_set_up(self._host_env)
        last_run = {run.agent: run.started for run in reversed(runs.here)}
        in_use = {*hosts_with_signs(self._host_env), *last_run}
        hosts = sorted(
            hosts,
            key=lambda h: (-last_run.get(h.name, 0), h.name not in in_use, h.name not in set_up),
        )
        self.in_use = [h.name for h in hosts if h.name in in_use]
        self._builders = [_Builder.of_host(host, runs) for host in hosts]
        if snapshot:
            context = catalog_context(snapshot)
            use = RecentUse.of_catalog(context, runs.here)
            self._builders.insert(
                sum(name in (*last_run, *set_up) for name in self.in_use),
                _Builder(context, use, snapshot.plan.declared_servers),
            )

    def use_text(self, row: Treatment) -> str:
        """How often the row's thing was used and in which runs, or an empty string."""
        if row.used is None:
            return ""
        use = next(each.use for each in self._builders if each.context.host == row.host)
        counted = use.for_source(row.source)
        scope = counted._replace(in_all_folders=None).scope()
        text = f"{count(row.used, 'time')} in {scope}"
        if counted is use.in_all_folders:
            text += ", in all folders"
        if row.too_early:
            text += "; too few runs have had it to tell whether it is needed"
        return text

    def explain(
        self, asked: str, only_host: str | None = None, other_names: Iterable[str] = ()
    ) -> Explanation:
        """What each host does with the thing that has this name or path.

        Raises an AxError if there is none, with the nearest of its own names and `other_names`.
        """
        name = asked.strip()
        found = self._find(name) or self._find(name.lstrip("/$@")) or self._on_unread_shelf(name)
        if found:
            sought = [next(iter(found.values()))[0]]
        else:
            sought = [_skill_in(file) for file in find_stray_skills(name, self._host_env)]
        if not sought:
            raise self._unknown(name, other_names)
        rows = [
            _with_evidence(builder, row)
            for builder in self._builders
            if only_host in (None, builder.context.host)
            for row in found.get(builder.context.host)
            or [self._copy_or_absence(builder, like) for like in sought]
        ]
        if self._was_asked:
            rows = [row._replace(fix="") if "--ask" in row.fix else row for row in rows]
        described = next(
            (row for row in rows if row.description and row.kind in PICKED_KINDS), None
        )
        return Explanation(name, rows, self._rivals(rows, described), self._try_command(rows))

    def _unknown(self, name: str, other_names: Iterable[str]) -> AxError:
        entries = [entry for builder in self._builders for entry in builder.context.entries]
        names = {*other_names, *(n for e in entries for n in (e.name, plugin_of(e.owner)))}
        names |= {spec.label for builder in self._builders for spec in builder.servers}
        subject, recovery = f"nothing is named {name!r}", "`shelfscope hosts` lists what was found."
        if os.path.lexists(self._host_env.path(name)):
            subject = f"no host reads {name!r} when it is started in this folder"
        elif shelves := self._unread_shelves():
            subject += f" outside {shelves}, a shelf that shelfscope cannot read"
        elif not self._was_asked:
            recovery += " For a server's tool, add --ask."
        return invalid("explain", subject, recovery, nearest(name, filter(None, names)))

    def _unread_shelves(self) -> str:
        files = self._snapshot.plan.unread_shelves if self._snapshot else ()
        return " or ".join(map(self._host_env.shown, files))

    def _on_unread_shelf(self, name: str) -> dict[str, list[Treatment]]:
        """A skill that the Catalog allows and we did not find, in a city with such a shelf."""
        allowed = self._snapshot.plan.reading_room if self._snapshot else None
        shelves = self._unread_shelves()
        if not (shelves and allowed and matcher(allowed.names)(name)):
            return {}
        reason = f"it is an allowed skill, but shelfscope cannot read the shelf {shelves}"
        return {CATALOG: [Treatment(CATALOG, PartKind.SKILL, name, Status.AT_RISK, reason=reason)]}

    def _copy_or_absence(self, builder: _Builder, like: Treatment) -> Treatment:
        """The row of a host that does not have `like`. It may have its own copy of a skill."""
        for entry in builder.context.entries if like.kind == PartKind.SKILL else ():
            if entry.kind is PartKind.SKILL and entry.name == like.name:
                row = self._of_entry(builder, entry)
                if not like.source or self._host_env.data(like.source) == self._host_env.data(
                    entry.file
                ):
                    return row
                copy = (
                    f"it has its own copy, which differs from {self._host_env.shown(like.source)}"
                )
                return row._replace(reason="; ".join(filter(None, [row.reason, copy])))
        return _absent(builder.context, like, self._host_env)

    def _find(self, name: str) -> dict[str, list[Treatment]]:
        paths = {
            os.path.realpath(p)
            for p in (os.path.expanduser(name), self._host_env.path(name))
            if os.path.lexists(p)
        }
        paths |= {os.path.realpath(file) for path in paths for file in skill_files_at(path)}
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
            fix = standings.how_to_fit(self._snapshot, lack) if lack else fix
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
            entry.standing,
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
        for row in sorted(rows, key=lambda row: row.host not in (*self.in_use, CATALOG)):
            if row.kind in PICKED_KINDS and row.source:
                whom = "--model FORMAT:NAME" if row.host == CATALOG else f"--host {row.host}"
                return f"shelfscope try 'A USER MESSAGE' {whom} --expect {shlex.quote(row.name)}"
        return None


def _skill_in(file: str) -> Treatment:
    """A skill that no host has opened."""
    return Treatment("", PartKind.SKILL, name_and_folder(file)[0], Status.LEFT_OUT, file)


def _absent(context: Context, like: Treatment, host_env: HostEnvironment) -> Treatment:
    reason, fix = f"{context.title} has no {like.kind} of this name", ""
    if like.kind == PartKind.SKILL and not context.is_catalog and like.source:
        reason, fix, *_ = why_unread(like.source, context.host, host_env)
    return Treatment(context.host, like.kind, like.name, Status.LEFT_OUT, reason=reason, fix=fix)


def _with_evidence(builder: _Builder, row: Treatment) -> Treatment:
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
