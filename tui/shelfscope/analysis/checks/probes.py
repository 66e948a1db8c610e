"""Probes: search queries for which `describe` must keep finding a given entry."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.base.text import HIDDEN, clip
from shelfscope.catalog import index
from shelfscope.catalog.index import Listed
from shelfscope.catalog.search.terms import content, terms
from shelfscope.catalog.tool_names import goes_by
from shelfscope.sources.config import DEFAULT_WITHIN
from shelfscope.sources.plan import Probe
from shelfscope.sources.snapshot import Snapshot


class ProbeResult(NamedTuple):
    """What one search gave for a probe.

    `rank` counts from 1, and is None if the expected entry is not among the names in `listed`.
    """

    probe: Probe
    rank: int | None
    listed: Sequence[str]

    @property
    def passed(self) -> bool:
        return self.rank is not None and self.rank <= self.probe.within


def ask(snapshot: Snapshot, probe: Probe) -> ProbeResult:
    """Run the probe's query through `describe`."""
    lookup = snapshot.view.look_up(probe.ask)
    labels = [lookup.exact] if lookup.exact else [hit.entry.label for hit in lookup.hits]
    wanted = (probe.expect, index.label("skill", probe.expect))
    rank = next((n for n, label in enumerate(labels, 1) if label in wanted), None)
    return ProbeResult(probe, rank, labels)


def host_result(probe: Probe, listed: Sequence[str]) -> ProbeResult:
    """The probe's result, given the names that a host's own search listed."""
    rank = next((n for n, name in enumerate(listed, 1) if is_named(name, probe.expect)), None)
    return ProbeResult(probe, rank, listed)


def is_named(found: str | None, wanted: str) -> bool:
    """Whether what a search or a model found is the entry that the user calls `wanted`.

    The user may give the host's name for it, ours, or the name without its server or plugin.
    """
    return found is not None and goes_by(found, wanted.removeprefix("skill "))


def why_it_missed(result: ProbeResult, expected: Listed | None) -> str:
    """The entries that beat the expected one, and the words of the query that it lacks."""
    reasons = []
    ahead = result.listed if result.rank is None else result.listed[: result.rank - 1]
    if len(ahead) > 1:
        reasons.append(f"first is {ahead[0]}, then {', '.join(ahead[1:])}")
    elif ahead:
        reasons.append(f"first is {ahead[0]}")
    if expected and (lacking := _words_lacking(expected, result.probe.ask)):
        reasons.append(f"it lacks the words {clip(', '.join(lacking), 200)}")
    return "; ".join(reasons)


def _words_lacking(entry: Listed, query: str) -> list[str]:
    from shelfscope.catalog.search.bm25 import Bm25

    matched = {word for hit in Bm25([entry]).search(query, 1) for word, _ in hit.parts}
    return [word for word in dict.fromkeys(content(terms(query))) if word not in matched]


def expected_entry(snapshot: Snapshot, probe: Probe) -> Listed | None:
    """The admitted entry that the probe expects."""
    return next((e for e in snapshot.view.listed if probe.expect in (e.name, e.label)), None)


def probe_block(snapshot: Snapshot, asked: str, expect: str) -> str:
    """A `[[probe]]` that passes today, ready to paste into shelfscope.toml."""

    def quoted(text: str) -> str:
        basic = json.dumps(text, ensure_ascii=False)
        return HIDDEN.sub(lambda found: f"\\U{ord(found[0]):08X}", basic)

    within = max(ask(snapshot, Probe(asked, expect, 1, "", 1)).rank or 0, DEFAULT_WITHIN)
    return (
        f"[[probe]]\nask = {quoted(asked.strip())}\nexpect = {quoted(expect)}\nwithin = {within}\n"
    )
