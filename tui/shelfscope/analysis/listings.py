"""Each skill under our index and under every host, side by side."""

from typing import NamedTuple

from shelfscope.analysis.standings import hint_loss
from shelfscope.core.index import Standing
from shelfscope.core.text import clip, one_line, size, table
from shelfscope.hosts import registry
from shelfscope.hosts.protocol import Fate, SkillListing, Status
from shelfscope.sources.snapshot import Entry, Snapshot


class Column(NamedTuple):
    """One host's side. `as_of` is the date of its rules."""

    key: str
    title: str
    listing: SkillListing
    as_of: str | None = None

    def summary(self) -> str:
        budget, needed, unit, _ = self.listing
        text = f"{self.title}: {needed:,} of {budget:,} {unit}"
        if needed > budget:
            text += f", {needed - budget:,} over"
        if self.as_of:
            text += f" (rules as of {self.as_of})"
        return text

    def fate(self, skill: Entry) -> Fate:
        return self.listing.fates[skill.file]


class SideBySide(NamedTuple):
    """A row for each skill, and a column for each host."""

    skills: list[Entry]
    hosts: tuple[Column, ...]


def under_hosts(snapshot: Snapshot, window: int | None) -> SideBySide:
    """`window` is in tokens. Hosts have no reading room, and settle clashes in their own way."""
    docs = [doc for shelf in reversed(snapshot.workspace.shelves) for doc in shelf if doc.entry]
    skills = [
        e for e in snapshot.entries if e.kind == "skill" and e.standing is not Standing.REFUSED
    ]
    skills.sort(key=lambda entry: (entry.name, entry.standing is not Standing.SHADOWED))
    fates = {skill.file: _our_fate(snapshot, skill) for skill in skills}
    ours = SkillListing(
        snapshot.view.settings.ceiling, size(snapshot.view.index.text), "bytes", fates
    )
    columns = [Column("shelfscope", "Our index", ours)]
    for name in registry.names():
        host = registry.host(name)
        columns.append(Column(name, host.title, host.list_skills(docs, window), host.rules_date))
    return SideBySide(skills, tuple(columns))


def _our_fate(snapshot: Snapshot, entry: Entry) -> Fate:
    if entry.standing is Standing.HINTED:
        lost = hint_loss(snapshot, entry).lost
        return Fate(Status.CUT if lost else Status.WHOLE, lost)
    if entry.standing is Standing.BARE:
        return Fate(Status.NAME_ONLY, entry.disclosure)
    return Fate(Status.LEFT_OUT, entry.disclosure, entry.why or "describe still finds it")


def as_text(found: SideBySide) -> str:
    """The budgets, the table, and the words that are cut."""
    skills, hosts = found
    lines = [("SKILL", *(host.title.upper() for host in hosts))]
    lines += [(skill.name, *(host.fate(skill).status for host in hosts)) for skill in skills]
    cuts = "".join(
        one_line(f"{host.title} cuts from {skill.name}: {clip(host.fate(skill).lost.strip(), 100)}")
        + "\n"
        for host in hosts
        for skill in skills
        if host.fate(skill).status is Status.CUT
    )
    summary = "".join(host.summary() + "\n" for host in hosts)
    return "\n".join(filter(None, [summary, table(lines), cuts]))
