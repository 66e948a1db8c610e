"""Compares requests, turns of runs and saved contexts, with each other or with a folder."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.analysis.changes.comparison import Comparison, NotCompared
from shelfscope.analysis.changes.word_diff import word_diff
from shelfscope.analysis.runs.turn_context import turn_context
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.runs.model import Run
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind

_NO_CHANGE = Change((), {}, (0, 0), (0, 0))


class Prompt(NamedTuple):
    """One side of a diff. `name` is as the user gave it, and `missing` is what is not known."""

    name: str
    context: Context | None
    missing: str = ""

    def gaps(self) -> Iterator[NotCompared]:
        if self.missing:
            yield NotCompared(self.name, f"the record does not hold {self.missing}.")


def prompt_at(
    name: str, run: Run, turn: int, host_env: HostEnvironment, host: str | None = None
) -> Prompt:
    """`host` says who sent it, if the run does not. Raises an AxError if there is no such turn."""
    (recorded,) = run.requests(run.turns[turn : turn + 1]) or [None]
    if recorded is None and turn < len(run.turns):
        return Prompt(name, None, "what was sent")
    run = replace(run, host=host) if host else run
    context = turn_context(run, turn, host_env, blamed=False)
    return Prompt(name, context, recorded.missing if recorded else "")


def _from_files(context: Context) -> Context:
    """Only what both a prediction and a real request have, in one form."""
    entries = [e for e in context.entries if e.kind in PICKED_KINDS and e.kind is not PartKind.TOOL]
    parts = [part for part in context.parts if part.kind is PartKind.INSTRUCTIONS]
    parts += [Part(e.kind, e.name, e.file, e.shown) for e in entries if e.shown]
    return context._replace(
        parts=tuple(parts), entries=tuple(entries), reported_tokens=0, extras={}
    )


def _as_saved(context: Context, like: Context) -> Context:
    """Without what a saved context lacks, so that both sides have the same fields."""
    entries = (Entry(e.name, e.kind, e.file, e.status) for e in context.entries)
    extras = context.extras if like.extras else {}
    host = "prompt" if context.is_catalog or like.host != context.host else context.host
    return context._replace(
        host=host, entries=tuple(entries) if like.entries else (), extras=extras
    )


def compare_prompts(old: Prompt, new: Prompt) -> Comparison:
    """Where only one side is a prediction, only the text from the user's files is compared."""
    gaps = [*old.gaps(), *new.gaps()]
    if old.context is None or new.context is None:
        return Comparison(_NO_CHANGE, {}, tuple(gaps))
    before, after = old.context, new.context
    predicted = [
        side.evidence is Evidence.PREDICTED and not side.is_catalog for side in (before, after)
    ]
    if any(predicted) and not all(predicted):
        before, after = _from_files(before), _from_files(after)
        reason = "the host's own prompt, tools, hooks and servers are not in the files. Add --ask."
        gaps.append(NotCompared((old if predicted[0] else new).name, reason))
    if before.folder and after.folder:
        before = before.moved(before.folder, after.folder)
    before = before._replace(folder=after.folder or before.folder)
    after = after._replace(folder=before.folder)
    change = compare(_as_saved(before, after), _as_saved(after, before))
    return Comparison(change, {"prompt": change}, tuple(gaps))


def without_conversation(prompt: Prompt) -> Prompt:
    """A folder has no messages and no settings, so those are not compared with it."""
    if prompt.context is None:
        return prompt
    parts = tuple(part for part in prompt.context.parts if part.kind is not PartKind.MESSAGE)
    return prompt._replace(
        context=prompt.context._replace(parts=parts, extras={}, reported_tokens=0)
    )


def compare_runs(
    names: tuple[str, str], runs: tuple[Run, Run], host_env: HostEnvironment
) -> Comparison:
    """The first turn at which the two runs' requests differ."""
    shared, gaps = min(len(run.turns) for run in runs), dict[NotCompared, None]()
    for turn in range(shared):
        old, new = (run.requests([run.turns[turn]])[0] for run in runs)
        if old and new and (old.request, old.raw) == (new.request, new.raw) and not old.missing:
            continue
        sides = (
            prompt_at(name, run, turn, host_env) for name, run in zip(names, runs, strict=True)
        )
        found = compare_prompts(*sides)
        gaps |= dict.fromkeys(found.not_compared)
        if found.has_changed:
            scope = f"Turn {turn} is the first that differs."
            return Comparison(found.main, found.changes, tuple(gaps), scope, {"turn": turn})
    lengths = [count(len(run.turns), "turn") for run in runs]
    if lengths[0] != lengths[1]:
        change = Change((), {"turns": word_diff(*(f"{n}\n" for n in lengths))}, (0, 0), (0, 0))
        scope = f"Turn {shared} is the first that differs: only one of the runs has it."
        return Comparison(change, {"prompt": change}, tuple(gaps), scope, {"turn": shared})
    changes = {"prompt": _NO_CHANGE} if shared else {}
    return Comparison(_NO_CHANGE, changes, tuple(gaps), f"Compared {lengths[0]}.", {"turn": None})
