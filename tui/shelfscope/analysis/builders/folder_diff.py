"""Compares two states of a folder, for its Catalog and for the hosts."""

import os
from collections.abc import Iterator

from shelfscope.analysis.advice.loose_skills import has_own_catalog, with_loose_skills
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.analysis.changes.comparison import Comparison, NotCompared
from shelfscope.analysis.changes.on_demand import files_compared, with_bodies
from shelfscope.analysis.changes.unknown_effects import (
    changed_servers,
    has_retired_programs,
    unknown_effects,
)
from shelfscope.base.errors import AxError
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.hosts.in_use import hosts_in_use
from shelfscope.hosts.prediction import hosts_set_up
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.context import CATALOG, Context
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import Snapshot

_ASK = "Add --ask to compare it for real."
_ASK_TWO_FOLDERS = (
    "A hook or a server that has changed or gone since the old revision is never run from git. "
    "If you trust it, check that revision out, and compare the two folders with --ask."
)


class FolderDiff:
    """`mirror` is the scratch folder that holds the old side's checkout, if it came from git."""

    def __init__(self, old: Snapshot, new: Snapshot, model: str | None, mirror: str = "") -> None:
        self._snapshots = old, new
        before, after = (
            HostEnvironment(
                os.path.realpath(project_of(side.plan.root)),
                FileCache(),
                model=model,
                window=side.plan.context_window,
            )
            for side in self._snapshots
        )
        # A host sends paths and keeps trust by path, so the old side stands in for the new one.
        copy_of = (mirror, "") if mirror else (before.folder, after.folder)
        self._sides = before._replace(copy_of=copy_of), after
        self._is_from_git = bool(mirror)
        self._not_compared: list[NotCompared] = []
        # The real paths, on either side, of the files that the comparison accounts for.
        self.files_compared: set[str] = set()

    def for_host(self, name: str, ask_seconds: float | None) -> Comparison:
        """For one host. Skills in no host's folder count as if they were installed."""
        if ask_seconds is None:
            before, after = map(with_loose_skills, self._sides, self._snapshots)
            self._sides = before, after
        change = self._host_change(name, ask_seconds, may_fall_back=False)
        return Comparison(change, {name: change}, self._rows())

    def for_all(self, ask_seconds: float | None) -> Comparison:
        """For the Catalog, and for each host that is set up on either side."""
        set_up = {name for side in self._sides for name in hosts_set_up(side)}
        changes = {name: self._host_change(name, ask_seconds) for name in sorted(set_up)}
        old, new = map(catalog_context, self._snapshots)
        main = compare(old, new)
        # An edited skill that no host's change accounts for must still be shown.
        is_unexplained = main and not any(changes.values())
        if is_unexplained or any(map(has_own_catalog, self._snapshots, self._sides)):
            change = compare(*with_bodies(old, new, self._sides), self._sides[1])
            changes = {CATALOG: change} | changes
            self._note_files(old, new)
        self._not_compared += self._other_servers(set_up)
        unused = set_up.difference(*map(hosts_in_use, self._sides))
        if unused == changes.keys():
            unused.clear()
        return Comparison(main, changes, self._rows(), unused_hosts=frozenset(unused))

    def _note_files(self, old: Context, new: Context) -> None:
        for context, side in zip((old, new), self._sides, strict=True):
            self.files_compared.update(map(os.path.realpath, files_compared(context, side.cache)))

    def _rows(self) -> tuple[NotCompared, ...]:
        return tuple(dict.fromkeys(self._not_compared))

    def _other_servers(self, hosts: set[str]) -> Iterator[NotCompared]:
        """Our own servers, and those of the programs that are not compared."""
        titles = set(map(registry.title, hosts))
        specs = [
            [spec for spec in side.plan.declared_servers if spec.program not in titles]
            for side in self._snapshots
        ]
        old, new = self._snapshots
        is_listed_for_both = new.live and old.live is not new.live
        return iter(()) if is_listed_for_both else changed_servers(self._sides, specs)

    def _host_change(
        self, name: str, ask_seconds: float | None, may_fall_back: bool = True
    ) -> Change:
        old, new = (HostBuilder.from_files(name, side, ask_seconds or 0) for side in self._sides)
        for builder in (old, new):
            for problem in builder.prediction.broken:
                reason = (
                    f"it does not parse at line {problem.line}: {problem.message}. {problem.fix}"
                )
                self._not_compared.append(NotCompared(builder.shown(problem.file), reason))
        advice = _ASK
        if self._is_from_git and has_retired_programs(self._sides, old.prediction, new.prediction):
            ask_seconds, advice = None, _ASK_TWO_FOLDERS
        try:
            if ask_seconds is not None:
                old, new = old.asked(), new.asked()
        except AxError as error:
            if not may_fall_back:
                raise
            reason = f"{error.subject}, so it is only predicted. {error.recovery}"
            self._not_compared.append(NotCompared(registry.title(name), reason))
        if not new.capture:
            self._not_compared += unknown_effects(
                self._sides, old.prediction, new.prediction, advice
            )
        self._note_files(old.context, new.context)
        before, after = with_bodies(old.context, new.context, self._sides)
        copy, original = self._sides[0].copy_of
        before = before.moved(copy, original)._replace(folder=after.folder)
        return compare(before, after, self._sides[1])
