"""What each prompt builder does with one skill, tool, server, plugin, hook or file, and why."""

import os
import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property

from shelfscope.analysis.advice import standings
from shelfscope.analysis.answers.recent_use import RecentRuns, RecentUse, plugin_of
from shelfscope.analysis.answers.stray_skills import find_stray_skills, skill_files_at
from shelfscope.analysis.answers.treatment import Explanation, Treatment
from shelfscope.analysis.answers.treatment_rows import (
    ADD_ASK,
    PromptWithUse,
    absent_row,
    plugin_rows,
    server_row,
    unlisted_tool_rows,
    unopened_skill_row,
    with_evidence,
)
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.errors import AxError, invalid, nearest
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count
from shelfscope.catalog.index import Listed
from shelfscope.catalog.modes import matcher
from shelfscope.catalog.search.bm25 import Bm25
from shelfscope.catalog.tool_names import short_names
from shelfscope.hosts.in_use import hosts_with_signs
from shelfscope.hosts.prediction import copy_names, hosts_set_up
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.context import CATALOG, Evidence
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind, Status
from shelfscope.sources.snapshot import Snapshot

_MOST_RIVALS = 3


def _server_of(tool: Entry) -> str:
    """The label of the tool's server, or an empty string."""
    return tool.owner.removeprefix("server ") or getattr(tool.doc, "label", "") or ""


def _names_of(entry: Entry) -> set[str]:
    """A plugin's or a server's prefix may be left out, and a skill also goes by its folder."""
    folder, file = os.path.split(entry.file)
    if entry.kind is PartKind.TOOL:
        return {entry.label, *short_names(entry.name, _server_of(entry))}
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
        self._builders = [PromptWithUse.of_host(host, runs) for host in hosts]
        if snapshot:
            context = catalog_context(snapshot)
            use = RecentUse.of_catalog(context, runs.here)
            self._builders.insert(
                sum(name in (*last_run, *set_up) for name in self.in_use),
                PromptWithUse(context, use, snapshot.plan.declared_servers),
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
            sought = [unopened_skill_row(file) for file in find_stray_skills(name, self._host_env)]
        if not sought:
            raise self._unknown(name, other_names)
        rows = [
            with_evidence(builder, row)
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
        if name and os.path.lexists(self._host_env.path(name)):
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

    def _copy_or_absence(self, builder: PromptWithUse, like: Treatment) -> Treatment:
        """The row of a host that does not have `like`. It may have a copy, or its server."""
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
        if like.kind == PartKind.TOOL and builder.context.evidence is Evidence.PREDICTED:
            # Files do not list a server's tools, so such a tool fares as its server does.
            entries = (e for each in self._builders for e in each.context.entries)
            labels = {_server_of(e) for e in entries if (e.kind, e.name) == (like.kind, like.name)}
            for spec in builder.servers if not builder.context.is_catalog else ():
                if spec.label in labels:
                    row = server_row(builder, spec)
                    return row._replace(kind=like.kind, name=like.name, used=None)
        return absent_row(builder.context, like, self._host_env)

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
            # Another host's copy of a skill says nothing about a host that has its own.
            own = {n for e in entries if e.cause.code != "wrong-folder" for n in copy_names(e)}
            entries = [e for e in entries if e.cause.code != "wrong-folder" or e.name not in own]
            rows = [
                *(self._of_entry(builder, entry) for entry in entries),
                *(
                    server_row(builder, s)
                    for s in builder.servers
                    if name in short_names(s.label) or s.file in paths
                ),
                *plugin_rows(builder, name.partition("@")[0], paths),
            ]
            if rows := rows or list(unlisted_tool_rows(builder, name)):
                found[builder.context.host] = rows
        return found

    def _of_entry(self, builder: PromptWithUse, entry: Entry) -> Treatment:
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
            fix = ADD_ASK if context.evidence is Evidence.PREDICTED else ""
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
