"""Each skill, instruction file, server, agent and hook under every host, side by side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.analysis.advice.copies import without_equal_copies
from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.base.findings import Finding
from shelfscope.base.text import clip, clip_middle, one_line, size, split_lines, table
from shelfscope.catalog.index import Standing
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import copy_names, predict
from shelfscope.hosts.protocol import ListingSize
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Snapshot

# The kinds of row, in order, each with its key in JSON.
KINDS = {
    PartKind.INSTRUCTIONS: "instructions",
    PartKind.SERVER: "servers",
    PartKind.HOOK: "hooks",
    PartKind.AGENT: "agents",
    PartKind.SKILL: "skills",
}
_ABSENT = {PartKind.SKILL: "does not read its folder", PartKind.INSTRUCTIONS: "does not read it"}
_LONGEST_NAME, _MOST_NAMED = 36, 4


class Column(NamedTuple):
    """One host's column. `entries` are keyed by their rows' `key`."""

    key: str
    title: str
    budget: ListingSize
    entries: Mapping[str, Entry]
    as_of: str | None = None
    version: str | None = None
    # The errors of its settings files that do not parse.
    broken: tuple[Finding, ...] = ()
    # For the key of a skill's file that this host does not read, its own copy of that skill.
    copies: Mapping[str, Entry] = MappingProxyType({})

    def summary(self) -> str:
        limit, needed, unit = self.budget
        text = f"{self.title}: {needed:,} {unit}, with no limit"
        if limit is not None:
            text = f"{self.title}: {needed:,} of {limit:,} {unit}"
            text += f", {needed - limit:,} over" * (needed > limit)
        if self.as_of:
            text += f" (rules as of {self.as_of}, {self.version})"
        return text

    def entry(self, row: "TableRow") -> Entry:
        if row.key in self.entries:
            return self.entries[row.key]
        if copy := self.copies.get(row.key):
            return copy
        reason = f"{self.title} " + _ABSENT.get(row.kind, f"has no such {row.kind}")
        return Entry(row.name, row.kind, row.file).left_out(Cause(reason))


class TableRow(NamedTuple):
    """One thing, whatever each host calls it."""

    name: str
    kind: PartKind
    file: str
    key: str


class SideBySide(NamedTuple):
    """A row for each thing, and a column for each host."""

    rows: list[TableRow]
    hosts: tuple[Column, ...]

    def differs(self, row: TableRow) -> bool:
        return len({host.entry(row).word for host in self.hosts if host.as_of}) > 1

    def by_difference(self) -> list[tuple[str, list[TableRow]]]:
        """The rows under their headings: first those that the hosts treat differently."""
        groups: dict[str, list[TableRow]] = {"The hosts differ": [], "The same in every host": []}
        for row in self.rows:
            groups["The hosts differ" if self.differs(row) else "The same in every host"].append(
                row
            )
        return [(title, rows) for title, rows in groups.items() if rows]


def _key(entry: Entry, host_env: HostEnvironment) -> str:
    """Each host declares its agents, servers and hooks in files of its own."""
    if entry.kind in (PartKind.SKILL, PartKind.INSTRUCTIONS):
        return host_env.real_path(entry.file)
    return f"{entry.kind} {(entry.kind is PartKind.HOOK and entry.disclosure) or entry.name}"


def _server_entries(servers: Sequence[ServerSpec]) -> Iterator[Entry]:
    for spec in servers:
        entry = Entry(spec.label, PartKind.SERVER, spec.file)
        cause = Cause(spec.off, spec.off_fix, is_off=not spec.off_fix)
        yield entry.left_out(cause) if spec.off else entry


def _by_key(entries: Iterable[Entry], host_env: HostEnvironment) -> dict[str, Entry]:
    """Of several entries with one key, the one that the model gets stands for them."""
    ranked = sorted(
        entries, key=lambda e: e.status is not Status.LEFT_OUT or e.standing is Standing.UNADMITTED
    )
    return {_key(entry, host_env): entry for entry in ranked if entry.kind in KINDS}


def under_hosts(snapshot: Snapshot | None, host_env: HostEnvironment) -> SideBySide:
    """With a Snapshot, its skills count too, and its index is the first column."""
    columns = []
    if snapshot:
        host_env = with_loose_skills(host_env, snapshot)
        distinct = without_equal_copies(snapshot.entries, host_env)
        own = (*distinct, *_server_entries(snapshot.plan.declared_servers))
        spent = ListingSize(snapshot.view.settings.ceiling, size(snapshot.view.index.text), "bytes")
        columns.append(Column("shelfscope", "Catalog", spent, _by_key(own, host_env)))
    for name in registry.names():
        host, found = registry.host(name), predict(name, host_env)
        distinct = without_equal_copies(found.entries, host_env)
        entries = _by_key((*distinct, *_server_entries(found.servers)), host_env)
        rules = host.rules_date, host.version
        columns.append(Column(name, host.title, found.budget, entries, *rules, found.broken))
    rows: dict[str, TableRow] = {}
    for column in columns:
        for key, entry in column.entries.items():
            rows.setdefault(key, TableRow(entry.name, entry.kind, entry.file, key))
    columns = [_with_copies(column, rows.values()) for column in columns]
    order = list(KINDS)
    in_order = sorted(rows.values(), key=lambda row: (order.index(row.kind), row))
    # Two copies of a skill, of which each host reads one, share a row.
    by_files = {
        (row.kind, *(c.entry(row).file for c in columns), row.name): row for row in in_order
    }
    return SideBySide(list(by_files.values()), tuple(columns))


def _with_copies(column: Column, rows: Iterable[TableRow]) -> Column:
    """The column, with the host's own copy of each skill that it has in another file."""
    by_name = {name: entry for entry in column.entries.values() for name in copy_names(entry)}
    copies = {
        row.key: by_name[name]
        for row in rows
        for name in sorted(copy_names(Entry(row.name, row.kind, row.file)) & by_name.keys())
    }
    return column._replace(copies=copies)


def as_text(found: SideBySide) -> str:
    """The budgets, the table, and the reason for each thing that the model does not get whole."""
    hosts, remarks = found.hosts, defaultdict[str, list[str]](list)
    lines, headings = [("NAME", "KIND", *(host.title.upper() for host in hosts))], {}
    for title, rows in found.by_difference():
        headings[len(lines)] = f"{title} ({len(rows):,})\n"
        for row in rows:
            entries = [host.entry(row) for host in hosts]
            # A plugin's skill goes by `plugin:skill`.
            name = clip_middle(
                max([row.name, *(e.name for e in entries)], key=lambda n: ":" in n), _LONGEST_NAME
            )
            lines.append((name, row.kind, *(e.status_word for e in entries)))
            for host, entry in zip(hosts, entries, strict=True):
                if entry.status is Status.CUT:
                    remarks[f"{host.title} cuts {clip(entry.lost.strip(), 100)!r} from"].append(
                        name
                    )
                elif entry.status is not Status.WHOLE and host.as_of and not entry.is_off:
                    remarks[f"{host.title}, {entry.status_word}: {entry.cause.reason}:"].append(
                        name
                    )
    reasons = "".join(
        one_line(f"{what} {_some_of(names)}") + "\n" for what, names in remarks.items()
    )
    servers = (row for row in found.rows if row.kind is PartKind.SERVER)
    if any(host.entry(row).status is Status.WHOLE for row in servers for host in hosts):
        reasons += (
            'For a server, "in full" means only that it is started. '
            "`context --ask` shows what the model gets of its tools.\n"
        )
    if any(len(names) > _MOST_NAMED for names in remarks.values()):
        reasons += "--json has every name, and `shelfscope why NAME` explains one.\n"
    body = "".join(headings.get(n, "") + line for n, line in enumerate(split_lines(table(lines))))
    summary = "".join(host.summary() + "\n" for host in hosts)
    return "\n".join(filter(None, [summary, body, reasons]))


def _some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
