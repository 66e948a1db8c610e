"""The part of `why`'s answer that the box of details adds: use, rivals, other hosts and `try`."""

import contextlib
from collections.abc import Iterator

from rich.text import Text

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.answers.recent_use import recent_runs
from shelfscope.analysis.answers.why import Explainer
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.app.state import State
from shelfscope.base.errors import AxError
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import CATALOG
from shelfscope.sources.entries import Entry

_LABEL_WIDTH = 7


def explainer_for(state: State, host_env: HostEnvironment) -> Explainer:
    """With the chosen host as it is on screen, and the others predicted."""
    host_env, chosen, snapshot = host_env.afresh(), state.whole_host, state.snapshot
    assert snapshot
    hosts = [
        HostBuilder.from_files(name, host_env) for name in registry.names() if name != state.host
    ]
    has_catalog = not chosen or has_own_catalog(snapshot, host_env)
    runs = recent_runs(host_env, registry.names(), snapshot.plan.run_files)
    return Explainer([*hosts, *filter(None, [chosen])], snapshot if has_catalog else None, runs)


def why_rows(explainer: Explainer, entry: Entry, host: str | None) -> Iterator[Row]:
    """Nothing, if the entry has gone since."""
    with contextlib.suppress(AxError):
        found, host = explainer.explain(entry.name), host or CATALOG
        own = [row for row in found.treatments if row.host == host and row.source == entry.file]
        for row in own[:1]:
            if row.used is not None:
                yield field("used", explainer.use_text(row), _LABEL_WIDTH)
        if found.rivals:
            yield field("rivals", ", ".join(rival.name for rival in found.rivals), _LABEL_WIDTH)
        others = {
            r.host: r
            for r in reversed(found.treatments)
            if r.source and r.host != host and r.host in explainer.in_use
        }
        words = [
            styled.line(f"{registry.title(name)} ", styled.word(r.word))
            for name, r in others.items()
        ]
        if words:
            yield field("hosts", Text(", ").join(words[::-1]), _LABEL_WIDTH)
        if found.try_command:
            yield field("prove", styled.muted(found.try_command), _LABEL_WIDTH)
