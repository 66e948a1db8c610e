"""Compares requests, turns of runs and saved contexts, with each other or with a folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.compare import compare
from shelfscope.analysis.changes.comparison import Comparison, NotCompared
from shelfscope.analysis.changes.places import place_in_prompt
from shelfscope.analysis.changes.word_diff import reversed_diff, word_diff
from shelfscope.analysis.runs.gaps import has_gaps, holds_gap
from shelfscope.analysis.runs.turn_context import (
    TurnContexts,
    requests_in_order,
    system_length,
    turn_context,
)
from shelfscope.base.sequences import shared_length
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.request import Request
from shelfscope.prompts.sections import PromptLine, sections
from shelfscope.runs.model import RecordedRequest, Run
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind

_NO_CHANGE = Change((), {}, (0, 0), (0, 0))
# The titles of the texts that are not worth a search for their source.
_WITHOUT_SOURCE = {"messages", "settings", "images and files", "order of tools"}


class TracedTurn(NamedTuple):
    """A recorded turn whose text can be traced to its files."""

    run: Run
    turn: int
    host_env: HostEnvironment

    def lines(self) -> tuple[list[PromptLine], Callable[[str], str]]:
        """Each line of its prompt with its source, and the function that shortens those paths."""
        contexts = TurnContexts(self.run, self.host_env)
        (context,) = contexts.whole([self.turn])
        lines = [line for section in sections(context) for line in section.lines()]
        return lines, contexts.host_env.shown


class Prompt(NamedTuple):
    """One side of a diff. `name` is as the user gave it, and `missing` is what is not known."""

    name: str
    context: Context | None
    missing: str = ""
    # Whether a damaged line of its recording held some of its text or tools.
    has_gaps: bool = False
    # If this is given, the diff says in which file and line each text was edited.
    traced: TracedTurn | None = None

    def not_compared(self) -> Iterator[NotCompared]:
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
    missing = recorded.missing if recorded else ""
    return Prompt(name, context, missing, has_gaps(recorded), TracedTurn(run, turn, host_env))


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


def _without_gaps(old: Context, new: Context, is_damaged: Sequence[bool]) -> list[Context]:
    """Both contexts without their gaps, and without what stands in a gap's place on the other side.

    `is_damaged` says for each side whether it has gaps. A lost tool leaves no mark, so a tool
    that a damaged side lacks is left out of both.
    """
    tools = [[part for part in side.parts if part.is_definition] for side in (old, new)]
    names = [{part.name for part in side} for side in tools]
    known = set.intersection(*(own for own, lacks in zip(names, is_damaged, strict=True) if lacks))
    kept = [[part for part in side if part.name in known] for side in tools]
    before, after = ([part for part in side.parts if not part.is_definition] for side in (old, new))
    matcher = SequenceMatcher(None, [p.text for p in before], [p.text for p in after], False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        stretches = before[old_start:old_end], after[new_start:new_end]
        is_gap = any(holds_gap(part.text) for stretch in stretches for part in stretch)
        if not (is_gap and all(stretches)):
            for parts, stretch in zip(kept, stretches, strict=True):
                parts += (part for part in stretch if not holds_gap(part.text))
    # The entries and the images are read from the text, so a gap may have held any of them.
    return [
        side._replace(
            parts=tuple(parts), entries=(), extras={"settings": side.extras.get("settings", "")}
        )
        for side, parts in zip((old, new), kept, strict=True)
    ]


def compare_prompts(old: Prompt, new: Prompt) -> Comparison:
    """Where only one side is a prediction, only the text from the user's files is compared."""
    gaps = [*old.not_compared(), *new.not_compared()]
    if old.context is None or new.context is None:
        return Comparison(_NO_CHANGE, {}, tuple(gaps))
    before, after = old.context, new.context
    predicted = [
        side.evidence is Evidence.PREDICTED and not side.is_catalog for side in (before, after)
    ]
    if old.has_gaps or new.has_gaps:
        if Evidence.PREDICTED in (before.evidence, after.evidence):
            # Any file's text could have been in the gap.
            return Comparison(_NO_CHANGE, {}, tuple(gaps))
        before, after = _without_gaps(before, after, (old.has_gaps, new.has_gaps))
    if any(predicted) and not all(predicted):
        before, after = _from_files(before), _from_files(after)
        reason = "the host's own prompt, tools, hooks and servers are not in the files. Add --ask."
        gaps.append(NotCompared((old if predicted[0] else new).name, reason))
    if before.folder and after.folder:
        before = before.moved(before.folder, after.folder)
    before = before._replace(folder=after.folder or before.folder)
    after = after._replace(folder=before.folder)
    change = compare(_as_saved(before, after), _as_saved(after, before))
    change = _with_places(change, old.traced, new.traced)
    return Comparison(change, {"prompt": change}, tuple(gaps))


def _with_places(change: Change, old: TracedTurn | None, new: TracedTurn | None) -> Change:
    """Added words are looked for in the new turn's sources, and removed ones in the old turn's."""
    # Tracing may search a folder, so it is done only for a side that is asked about.
    lines_of = [cache(side.lines) if side else None for side in (old, new)]
    places = dict(change.places)
    for title in change.parts.keys() - _WITHOUT_SOURCE:
        pieces = change.parts[title]
        adds = any(side == "new" and text.strip() for side, text in pieces)
        uses_new = adds and new is not None
        if lines := lines_of[uses_new]:
            place = place_in_prompt(pieces if uses_new else reversed_diff(pieces), *lines())
            if place:
                places[title] = place
    return replace(change, places=places)


def without_conversation(prompt: Prompt) -> Prompt:
    """A folder has no messages and no settings, so those are not compared with it."""
    if prompt.context is None:
        return prompt
    parts = tuple(part for part in prompt.context.parts if part.kind is not PartKind.MESSAGE)
    return prompt._replace(
        context=prompt.context._replace(parts=parts, extras={}, reported_tokens=0)
    )


def _only_new(before: Sequence[Request], now: Sequence[Request]) -> list[Request]:
    """One request of each run, without what all of them repeat from their requests `before`."""
    said_before = [request.blocks[system_length(request.blocks) :] for request in before]
    starts = [system_length(request.blocks) for request in now]
    said = [request.blocks[start:] for request, start in zip(now, starts, strict=True)]
    # How many blocks at the end of the earlier conversation were rewritten in either run.
    rewritten = max(len(a) - shared_length(a, b) for a, b in zip(said_before, said, strict=True))
    is_standing_same = all(
        old.tools == new.tools and old.blocks[: system_length(old.blocks)] == new.blocks[:start]
        for old, new, start in zip(before, now, starts, strict=True)
    )
    requests = []
    for request, start, earlier, blocks in zip(now, starts, said_before, said, strict=True):
        new = blocks[max(len(earlier) - rewritten, 0) :]
        if is_standing_same:
            requests.append(request._replace(blocks=new, tools=()))
        else:
            requests.append(request._replace(blocks=request.blocks[:start] + new))
    return requests


def _compare_turns(
    names: Sequence[str], runs: Sequence[Run], turns: range, host_env: HostEnvironment
) -> Iterator[Comparison]:
    """Compares each turn of two runs. Whole requests are compared only where the new text differs.

    Stop at the first change: each comparison takes it that the turns before were the same.
    """
    contexts = [TurnContexts(run, host_env, blamed=False) for run in runs]

    def compared(turn: int, pair: Sequence[RecordedRequest | None]) -> Comparison:
        sides = []
        for name, own, recorded in zip(names, contexts, pair, strict=True):
            if recorded is None:
                sides.append(Prompt(name, None, "what was sent"))
                continue
            context, traced = own.of(turn, recorded), TracedTurn(own.run, turn, host_env)
            sides.append(Prompt(name, context, recorded.missing, has_gaps(recorded), traced))
        return compare_prompts(*sides)

    before = [Request(), Request()]
    olds, news = (requests_in_order(run, turns) for run in runs)
    for turn, old, new in zip(turns, olds, news, strict=True):
        if not (old and new):
            yield compared(turn, (old, new))
            continue
        now = [old.request, new.request]
        old_rest, new_rest = _only_new(before, now)
        found = compared(turn, (old._replace(request=old_rest), new._replace(request=new_rest)))
        yield compared(turn, (old, new)) if found.has_changed else found
        before = now


def compare_runs(
    names: tuple[str, str], runs: tuple[Run, Run], host_env: HostEnvironment
) -> Comparison:
    """The first turn at which the two runs' requests differ."""
    shared, gaps = min(len(run.turns) for run in runs), dict[NotCompared, None]()
    for turn, found in enumerate(_compare_turns(names, runs, range(shared), host_env)):
        gaps |= dict.fromkeys(found.not_compared)
        if found.has_changed:
            scope = f"Turn {turn} has the first request that differs."
            return Comparison(found.main, found.changes, tuple(gaps), scope, {"turn": turn})
    lengths = [count(len(run.turns), "turn") for run in runs]
    if lengths[0] != lengths[1]:
        change = Change((), {"turns": word_diff(*(f"{n}\n" for n in lengths))}, (0, 0), (0, 0))
        scope = f"Turn {shared} is the first that differs: only one of the runs has it."
        return Comparison(change, {"prompt": change}, tuple(gaps), scope, {"turn": shared})
    changes = {"prompt": _NO_CHANGE} if shared else {}
    return Comparison(_NO_CHANGE, changes, tuple(gaps), f"Compared {lengths[0]}.", {"turn": None})
