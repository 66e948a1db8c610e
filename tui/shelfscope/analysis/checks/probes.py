"""Probes: search queries for which `describe` must keep finding a given entry."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.base.errors import nearest
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import HIDDEN, clip
from shelfscope.catalog import index
from shelfscope.catalog.index import Listed
from shelfscope.catalog.search.terms import content, terms
from shelfscope.sources.config import DEFAULT_WITHIN
from shelfscope.sources.plan import Probe
from shelfscope.sources.snapshot import Snapshot


class ProbeResult(NamedTuple):
    """`rank` counts from 1, and is None if the entry is not among the labels in `listed`."""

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


def why_it_missed(result: ProbeResult, expected: Listed | None) -> str:
    """The entries that beat the expected one, and the words of the query that it lacks."""
    from shelfscope.catalog.search.bm25 import Bm25

    ahead = result.listed[: result.rank - 1 if result.rank else None]
    reasons = (
        [f"first is {ahead[0]}" + f", then {', '.join(ahead[1:])}" * bool(ahead[1:])]
        if ahead
        else []
    )
    if expected:
        matched = {
            word for hit in Bm25([expected]).search(result.probe.ask, 1) for word, _ in hit.parts
        }
        lacking = [
            word for word in dict.fromkeys(content(terms(result.probe.ask))) if word not in matched
        ]
        reasons += [f"it lacks the words {clip(', '.join(lacking), 200)}"] * bool(lacking)
    return "; ".join(reasons)


def expected_entry(snapshot: Snapshot, probe: Probe) -> Listed | None:
    """The admitted entry that the probe expects."""
    return next((e for e in snapshot.view.listed if probe.expect in (e.name, e.label)), None)


def subject_of(probe: Probe) -> tuple[str, ...]:
    """What tells a finding about this probe from those about other probes."""
    return clip(probe.ask, 80), probe.expect


def failure(snapshot: Snapshot, result: ProbeResult) -> Finding:
    """The finding for a probe that did not pass."""
    probe = result.probe
    place = "does not list it" if result.rank is None else f"puts it at rank {result.rank}"
    message = f"the probe {clip(probe.ask, 80)!r} expects {probe.expect} within {probe.within}, "
    message += f"but describe {place}"
    if why := why_it_missed(result, expected_entry(snapshot, probe)):
        message += f"; {why}"
    fix = f"Add the words that users would search for to the description of {probe.expect}."
    named = [entry for entry in snapshot.entries if probe.expect in (entry.name, entry.label)]
    if not named:
        fix = "Correct `expect`: no entry has that name."
        for close in nearest(probe.expect, {entry.name for entry in snapshot.entries}, limit=1):
            fix += f" Did you mean {close!r}?"
    elif not named[0].admitted:
        fix = f"Admit it first. It is {named[0].standing}: {named[0].cause.reason}."
    return Finding(
        Severity.ERROR,
        "probe-failed",
        probe.file,
        probe.line,
        message,
        fix,
        subject=subject_of(probe),
    )


def probe_block(snapshot: Snapshot, asked: str, expect: str) -> str:
    """A `[[probe]]` that passes today, ready to paste into shelfscope.toml."""

    def quoted(text: str) -> str:
        basic = json.dumps(text, ensure_ascii=False)
        return HIDDEN.sub(lambda found: f"\\U{ord(found[0]):08X}", basic)

    within = max(ask(snapshot, Probe(asked, expect, 1, "", 1)).rank or 0, DEFAULT_WITHIN)
    return (
        f"[[probe]]\nask = {quoted(asked.strip())}\nexpect = {quoted(expect)}\nwithin = {within}\n"
    )
