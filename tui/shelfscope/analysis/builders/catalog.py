"""The Catalog as a prompt builder."""

from dataclasses import dataclass
from functools import cached_property

from shelfscope.analysis.builders.protocol import Match, SearchResult
from shelfscope.base.findings import Finding, shown
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.context import Context
from shelfscope.sources.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class CatalogBuilder:
    """With a `provider`, the findings include the tools that break that provider's limits."""

    snapshot: Snapshot
    provider: str | None = None

    @cached_property
    def context(self) -> Context:
        return catalog_context(self.snapshot)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        from shelfscope.analysis.checks.slow_checks import check

        return check(self.snapshot, self.provider).findings

    def search(self, asked: str) -> SearchResult:
        lookup = self.snapshot.view.look_up(asked)
        exact = [Match(lookup.exact)] if lookup.exact else []
        hits = (Match(hit.entry.label, hit.score, hit.parts) for hit in lookup.hits)
        return SearchResult(lookup.text, (*exact, *hits))

    def shown(self, path: str) -> str:
        return shown(path, self.snapshot.plan.root)
