"""What the Runs pane asks its follower for, and what the follower has found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.listing.rows import RunRow
from shelfscope.analysis.runs.cache_breaks import CacheBreak
from shelfscope.analysis.runs.replay import Replay
from shelfscope.analysis.runs.report import RunReport
from shelfscope.analysis.runs.usage import Usage
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding
from shelfscope.prompts.prices import Prices
from shelfscope.runs.library import Families, Scope
from shelfscope.runs.model import Event, Run
from shelfscope.runs.summary import Summary
from shelfscope.sources.snapshot import Snapshot


class RunSelection(NamedTuple):
    """What the pane shows. Runs are named by their identities."""

    snapshot: Snapshot
    scope: Scope
    host: HostBuilder | None = None
    # The run to analyse. There is none while the table of runs is shown.
    opened: tuple[str, str] | None = None
    # Whether to analyse the only run, if there is just one and `opened` is None.
    opens_only_run: bool = False
    # A run to compare with, which is read but not analysed.
    marked: tuple[str, str] | None = None
    # The ids of the calls whose sub-agents are expanded.
    unfolded: frozenset[str] = frozenset()
    query: str = ""

    def is_same(self, other: "RunSelection | None") -> bool:
        return other is not None and other.snapshot is self.snapshot and other[1:] == self[1:]


@dataclass(frozen=True)
class RunsState:
    """What is known of the runs so far. The fields after `run` are filled in later."""

    families: Families = field(default_factory=lambda: Families(()))
    rows: Sequence[RunRow] = ()
    # The title of every run, also of those that are folded into a row, by its identity.
    titles: Mapping[tuple[str, str], str] = field(default_factory=dict)
    # Where the runs were looked for. It is None until the first of them are listed.
    scope: Scope | None = None
    prices: Prices = field(default_factory=Prices)
    problems: Sequence[Finding] = ()
    store_error: AxError | None = None
    usage: Sequence[Usage] = ()
    # While files are being read: the bytes read, and the bytes in total.
    progress: tuple[int, int] | None = None
    marked: Run | None = None
    run: Run | None = None
    children: Mapping[str, Run] = field(default_factory=dict)
    matches: Sequence[Event] | None = None
    report: RunReport | None = None
    replay: Replay | None = None

    @property
    def runs(self) -> Sequence[Summary]:
        return self.families.runs

    @property
    def everywhere(self) -> bool:
        return self.scope is not None and self.scope.everywhere

    def without_run(self) -> "RunsState":
        """The listing alone, with nothing of the open run."""
        return replace(self, run=None, children={}, matches=None, report=None, replay=None)

    @property
    def breaks(self) -> Mapping[int, CacheBreak]:
        return self.report.breaks if self.report else {}
