"""The runs that are related to the open one: its parent, its forks and its sub-agents."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.listing.rows import date_text, kind_of
from shelfscope.app.screens.choice import Choice
from shelfscope.base.text import count
from shelfscope.live.runs import RunsState
from shelfscope.runs.summary import Summary

_PARENT = "parent"


class Relative(NamedTuple):
    """A related run. `kind` is what it is to the open run, such as "parent" or "fork"."""

    kind: str
    run: Summary


def relatives_of(found: RunsState) -> list[Relative]:
    """The run that the open one came from, and then those that came from it, oldest first."""
    if found.run is None:
        return []
    own_id = found.run.id
    # A host's fork is known as one only from the listing, where its copied turns were seen.
    listed = (run for run in found.runs if run.identity == found.run.identity)
    parent_id = next(listed, found.run).parent
    others = [run for run in found.runs if run.id != own_id]
    children = sorted((run for run in others if run.parent == own_id), key=lambda run: run.started)
    parents = [Relative(_PARENT, run) for run in others if run.id == parent_id]
    return [*parents[:1], *(Relative(kind_of(run), run) for run in children)]


def relatives_text(relatives: Sequence[Relative]) -> str:
    """Such as "1 fork, 2 sub-agents". The parent is not counted."""
    kinds = Counter(kind for kind, _ in relatives if kind != _PARENT)
    return ", ".join(count(times, kind) for kind, times in kinds.items())


def relative_question(relatives: Sequence[Relative], found: RunsState, selected: int) -> Choice:
    """Asks which of them to open."""
    width = max(len(kind) for kind, _ in relatives)
    options = [
        f"{kind:<{width}}  {date_text(run.started)}  {count(run.turns, 'turn'):>9}  "
        f"{found.titles.get(run.identity) or run.id}"
        for kind, run in relatives
    ]
    return Choice("Open a related run", options, selected=selected)
