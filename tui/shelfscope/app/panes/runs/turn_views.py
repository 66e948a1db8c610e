"""Works out the Prompt and Changes views of a turn. These functions run off the UI's thread."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from shelfscope.analysis.builders.prompt_diff import Prompt, TracedTurn, compare_prompts
from shelfscope.analysis.runs.cache_breaks import CacheBreak
from shelfscope.analysis.runs.gaps import has_gaps
from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.app import styled
from shelfscope.app.panes.runs.prompt_view import TurnPrompt
from shelfscope.app.rows import Row, diff_rows
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.sections import sections
from shelfscope.runs.model import Run


class Mark(NamedTuple):
    """What Changes compares with. With no turn, it is the same turn of that run."""

    run: Run
    turn: int | None

    def __str__(self) -> str:
        run = f"run {self.run.id[:8]}"
        return run if self.turn is None else f"turn {self.turn} of {run}"


def turn_prompt(run: Run, turn: int, contexts: TurnContexts) -> TurnPrompt:
    """A run with no turns gets a note that says so."""
    if not run.turns:
        return TurnPrompt(notes=[f"This record of {run.source} holds calls, but no prompt."])
    read_at_ns = time.time_ns()
    (context,) = contexts.whole([turn])
    (before,) = run.requests([run.turns[turn - 1]]) if turn else [None]
    system = (
        [block.text for block in before.request.blocks if block.role == "system"] if before else []
    )
    earlier = frozenset(line.rstrip("\r") for text in system for line in text.split("\n"))
    changed = [f"{entry.cause.reason}." for entry in context.entries if entry.predicted]
    notes = [*changed[:100], *context.notes]
    return TurnPrompt(
        sections(context), notes, earlier or None, contexts.host_env.shown, read_at_ns
    )


def _side(run: Run, turn: int, host_env: HostEnvironment) -> Prompt:
    (recorded,) = run.requests([run.turns[turn]])
    (context,) = TurnContexts(run, host_env, blamed=False).whole([turn])
    missing = recorded.missing if recorded else "the system prompt or the tools"
    return Prompt(
        f"turn {turn}", context, missing, has_gaps(recorded), TracedTurn(run, turn, host_env)
    )


def change_rows(
    run: Run, turn: int, mark: Mark | None, broken: CacheBreak | None, host_env: HostEnvironment
) -> Iterator[Row | Text | None]:
    """The turn against the mark, or else against the turn before."""
    other, since = (mark.run, turn if mark.turn is None else mark.turn) if mark else (run, turn - 1)
    if not (run.turns and 0 <= since < len(other.turns)):
        missing = "such turn in the marked run" if mark else "earlier turn to compare with"
        yield styled.line(f"There is no {missing}.")
        yield styled.muted("Space marks a turn, or a run in the table, to compare with.")
        return
    against = f"turn {since}" + ("" if other.id == run.id else f" of {other.id[:8]}")
    yield styled.heading(f"Turn {turn} against {against}", "Space clears the mark" if mark else "")
    if broken and not mark:
        yield styled.line((f"! The cache broke: {broken.detail}. ", "yellow"), broken.fix)
    found = compare_prompts(_side(other, since, host_env), _side(run, turn, host_env))
    if not found.has_changed:
        yield styled.line(f"{found.headline()}.")
    for title, pieces in found.sections():
        yield from (None, styled.line((title, "bold")), *diff_rows(pieces))
