"""How recent runs used each skill, tool and server, and how fast they spend tokens."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.usage import usage_of_runs, usage_table
from shelfscope.base.text import count
from shelfscope.calls.store import Store
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context
from shelfscope.prompts.prices import Prices
from shelfscope.runs.library import Scope
from shelfscope.runs.model import ANY_AGENT, when
from shelfscope.runs.summary import Summary
from shelfscope.sources.entries import PICKED_KINDS
from shelfscope.sources.plan import is_within

MOST_FILES = 300
_DAY, _DAYS_A_MONTH = 86_400, 30
# Nothing is called unused until it has been there for so many runs, over so many seconds.
ENOUGH_RUNS, _ENOUGH_SECONDS = 5, 3600


class RecentRuns(NamedTuple):
    """The runs that count as use, newest first."""

    # Those that count for the project's own files.
    here: Sequence[Summary]
    # Those that count for what is personal: the same ones, and those of other folders.
    anywhere: Sequence[Summary]
    # This folder's runs of programs that are no host, with those that a stand-in answered.
    of_programs: Sequence[Summary] = ()


def recent_runs(
    host_env: HostEnvironment,
    hosts: Sequence[str],
    own: Sequence[str] = (),
    everywhere: bool = False,
) -> RecentRuns:
    """The runs in the newest files, without trials and replays.

    If `everywhere` is set, other folders' runs count for the project's own files too.
    """
    scope = Scope(
        host_env.folder,
        files=own,
        hosts=hosts,
        everywhere=everywhere,
        with_recordings=True,
        with_store=True,
        most_files=MOST_FILES,
    )
    with contextlib.closing(Store()) as store:
        library = open_library(store, variables=host_env.variables)
        listed = library.listing(scope)
        here = [run for run in listed if run.is_use]
        of_programs = [run for run in listed if run.agent in ANY_AGENT and not run.trial_times]
        if everywhere:
            return RecentRuns(here, here, of_programs)
        # This folder's files are named, because they may not be among the newest of all.
        wide = scope._replace(everywhere=True)
        files = (*library.files_in(scope), *library.files_in(wide))
        library.update(wide, list(dict.fromkeys(files)))
        anywhere = [run for run in wide.keeps(library.runs) if run.is_use]
        return RecentRuns(here, anywhere, of_programs)


def runs_text(runs: Sequence[Summary]) -> str:
    """How many runs there are, and since when."""
    since = when(min((run.started for run in runs), default=0)).split()[0]
    return f"{count(len(runs), 'run')} since {since}"


def failures_of(tool: str, runs: Iterable[Summary]) -> Counter[str]:
    """How often the tool failed with each message."""
    messages = Counter[str]()
    for failure in (failure for run in runs for failure in run.failures if failure.tool == tool):
        messages[failure.message] += failure.times
    return messages


def _changed_at(file: str) -> float:
    """When the file was last written, or linked into its place. It is 0 if that tells nothing."""
    if os.path.basename(file) in _state_files():
        return 0
    times = [0.0]
    with contextlib.suppress(OSError):
        times.append(os.stat(file).st_mtime)
        links = filter(os.path.islink, (file, os.path.dirname(file)))
        times += [os.lstat(link).st_mtime for link in links]
    return max(times)


def _state_files() -> set[str]:
    return {registry.host(name).state_file for name in registry.names()}


class RecentUse(NamedTuple):
    """How often some runs used each thing."""

    runs: Sequence[Summary]
    # The number of uses, by kind and name.
    times: Counter[tuple[str, str]]
    # The use in all folders, if other folders have runs too.
    in_all_folders: "RecentUse | None" = None
    # The project's folder. Whatever comes from outside it is personal.
    project: str | None = None

    @classmethod
    def of_host(cls, builder: HostBuilder, runs: RecentRuns) -> "RecentUse":
        """One host's use in this folder, with its use in all folders."""
        here = cls._counted(builder, runs.here)
        anywhere = cls._counted(builder, runs.anywhere)
        if len(anywhere.runs) <= len(here.runs):
            return here
        host_env = builder.host_env
        is_home = is_within(host_env.home, host_env.folder)
        return here._replace(in_all_folders=anywhere, project=None if is_home else host_env.folder)

    def for_source(self, file: str | None) -> "RecentUse":
        """The use that counts for what this file declares. A host's own things have no file."""
        is_the_projects = file and self.project and is_within(file, self.project)
        if self.in_all_folders and not is_the_projects:
            return self.in_all_folders
        return self

    def times_used(self, kind: str, name: str, file: str | None) -> int | None:
        """How often the thing that `file` declares was used, or None if no run counts for it."""
        use = self.for_source(file)
        return use._times_of(kind, name) if use.runs else None

    def is_too_early(self, files: Sequence[str]) -> bool:
        """Whether too few runs have had what these files declare, for its lack of use to count.

        A host's own things have no file. A sub-agent's run is a part of its parent's.
        """
        since = max(map(_changed_at, files), default=0)
        runs = [
            run
            for run in self.for_source(next(iter(files), None)).runs
            if run.started >= since and run.turns and not (run.parent or run.is_side_request)
        ]
        if len(runs) < ENOUGH_RUNS:
            return True
        seconds = max(run.last_active for run in runs) - min(run.started for run in runs)
        return seconds < _ENOUGH_SECONDS

    @classmethod
    def _counted(cls, builder: HostBuilder, runs: Sequence[Summary]) -> "RecentUse":
        """A plugin is used when anything in it is."""
        runs = [run for run in runs if run.agent == builder.name]
        rows = usage_table(runs, builder.context, builder.prediction.servers)
        times = Counter({(row.kind, row.name): row.calls for row in rows})
        entries = {
            (e.kind, e.name, e.owner) for e in builder.context.entries if e.kind in PICKED_KINDS
        }
        for kind, name, owner in entries:
            times["plugin", plugin_of(owner)] += times[kind, name]
        for spec in builder.prediction.servers:
            times["plugin", plugin_of(f"server {spec.label}")] += times["server", spec.label]
        return cls(runs, times)

    @classmethod
    def of_catalog(cls, context: Context, runs: Sequence[Summary]) -> "RecentUse":
        runs = [run for run in runs if run.agent not in registry.names()]
        rows = usage_of_runs(runs, context)
        return cls(runs, Counter({(row.kind, row.name): row.calls for row in rows}))

    def _times_of(self, kind: str, name: str) -> int:
        """A host's own skills and agents are in no file, so only the runs name them."""
        if (kind, name) in self.times or kind not in ("skill", "agent"):
            return self.times[kind, name]
        return sum(
            u.times for r in self.runs for u in r.uses if (u.reaches or "").lstrip("/") == name
        )

    def scope(self) -> str:
        """The runs that were counted, such as "12 runs since 2026-12-01"."""
        if self.in_all_folders:
            personal = f"{self.in_all_folders.scope()} in all folders for what is personal"
            return f"{count(len(self.runs), 'run')} in this folder, or {personal}"
        return runs_text(self.runs)

    @property
    def turns_a_month(self) -> float:
        starts = [run.started for run in self.runs]
        days = max((max(starts) - min(starts)) / _DAY, 1) if starts else 1
        return sum(run.turns for run in self.runs) * _DAYS_A_MONTH / days

    def monthly_rate(self, prices: Prices, model: str | None) -> float | None:
        """Dollars a month for one token in every turn, at the runs' own mix of cached and not."""
        sent = 0
        cost = 0.0
        for spend in (spend for run in self.runs for spend in run.spends):
            tariff = prices.tariff(model or spend.model, is_hour_cache=spend.is_hour_cache)
            for rates, used in tariff.by_tier(spend.turns) if tariff else ():
                sent += used.sent
                cost += rates.cost(used._replace(output=0))
        return cost / sent * self.turns_a_month if sent else None


def plugin_of(owner: str) -> str:
    """The plugin or extension behind an `owner`, or an empty string."""
    kind, _, name = owner.partition(" ")
    if kind == "server":
        return name.split(":")[1] if name.startswith("plugin:") else ""
    return name
