"""Each skill under our index and under every host, side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.core.index import Standing
from shelfscope.core.text import clip, one_line, size, table
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.hosts.protocol import Budget
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.findings import Finding
from shelfscope.sources.snapshot import Snapshot


class Column(NamedTuple):
    """One host's column. `entries` are keyed by the real path of each skill's file."""

    key: str
    title: str
    budget: Budget
    entries: Mapping[str, Entry]
    as_of: str | None = None
    version: str | None = None
    # The errors of its settings files that do not parse.
    broken: tuple[Finding, ...] = ()

    def summary(self) -> str:
        limit, needed, unit = self.budget
        text = f"{self.title}: {needed:,} {unit}, with no limit"
        if limit is not None:
            text = f"{self.title}: {needed:,} of {limit:,} {unit}"
            text += f", {needed - limit:,} over" * (needed > limit)
        if self.as_of:
            text += f" (rules as of {self.as_of}, {self.version})"
        return text

    def entry(self, skill: "Skill") -> Entry:
        unread = Entry(skill.name, PartKind.SKILL, skill.file).left_out(
            Cause(f"{self.title} does not read its folder")
        )
        return self.entries.get(skill.real, unread)


class Skill(NamedTuple):
    """One row: a file, whatever each host calls it."""

    name: str
    file: str
    real: str


class SideBySide(NamedTuple):
    """A row for each skill, and a column for each host."""

    skills: list[Skill]
    hosts: tuple[Column, ...]


def under_hosts(snapshot: Snapshot | None, host_env: HostEnvironment) -> SideBySide:
    """With a Snapshot, its skills count too, and its index is the first column."""
    columns, rows = [], {}
    if snapshot:
        host_env = with_loose_skills(host_env, snapshot)
        own = [entry for entry in snapshot.entries if entry.kind == "skill"]
        # If a file has several entries, the one that the index lists comes last, and so wins.
        own.sort(key=lambda entry: entry.admitted or entry.standing is Standing.UNADMITTED)
        ours = {host_env.real_path(entry.file): entry for entry in own}
        spent = Budget(snapshot.view.settings.ceiling, size(snapshot.view.index.text), "bytes")
        columns.append(Column("shelfscope", "Our index", spent, ours))
        rows = {real: Skill(entry.name, entry.file, real) for real, entry in ours.items()}
    others: dict[str, Skill] = {}
    for name in registry.names():
        host, prediction = registry.host(name), predict(name, host_env)
        entries = {
            host_env.real_path(a.file): a for a in prediction.entries if a.kind is PartKind.SKILL
        }
        columns.append(
            Column(
                name,
                host.title,
                prediction.budget,
                entries,
                host.rules_date,
                host.version,
                prediction.broken,
            )
        )
        for real in entries.keys() - rows.keys():
            others.setdefault(real, Skill(entries[real].name, entries[real].file, real))
    skills = sorted([*sorted(others.values()), *rows.values()], key=lambda skill: skill.name)
    return SideBySide(skills, tuple(columns))


def as_text(found: SideBySide) -> str:
    """The budgets, the table, and the reason for each skill that the model does not get whole."""
    hosts = found.hosts
    # A plugin's skill goes by `plugin:skill`.
    skills = [
        skill._replace(name=max((h.entry(skill).name for h in hosts), key=lambda name: ":" in name))
        for skill in found.skills
    ]
    lines = [("SKILL", *(host.title.upper() for host in hosts))]
    lines += [(skill.name, *(host.entry(skill).status for host in hosts)) for skill in skills]
    remarks: dict[str, list[str]] = defaultdict(list)
    for host in hosts:
        for skill in skills:
            entry = host.entry(skill)
            if entry.status is Status.CUT:
                remarks[f"{host.title} cuts {clip(entry.lost.strip(), 100)!r} from"].append(
                    skill.name
                )
            elif entry.status is not Status.WHOLE and host.as_of:
                remarks[f"{host.title}, {entry.status}: {entry.cause.reason}:"].append(skill.name)
    reasons = "".join(
        one_line(f"{what} {clip(', '.join(names), 100)}") + "\n" for what, names in remarks.items()
    )
    summary = "".join(host.summary() + "\n" for host in hosts)
    return "\n".join(filter(None, [summary, table(lines), reasons]))
