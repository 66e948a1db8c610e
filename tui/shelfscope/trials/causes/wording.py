"""What a search for a cause has found, in words, for the command and the app."""

from collections.abc import Callable, Sequence
from itertools import groupby

from shelfscope.base.text import clip, count
from shelfscope.trials.causes.experiment import Experiment
from shelfscope.trials.causes.search import MOST_CAUSES, Outcome, Stage
from shelfscope.trials.causes.suspects import EDITABLE, SuspectLine
from shelfscope.trials.rate import Rate

# Gives the name to print for a source file.
Shown = Callable[[str], str]


def place_of(line: SuspectLine, shown: Shown) -> str:
    """Such as "prompts/rules.j2:7". Text that is in no file has its pointer into the request."""
    first = line.first
    if not first.source:
        return first.pointer
    return f"{shown(first.source)}:{first.line}" if first.line else shown(first.source)


def extent_of(lines: Sequence[SuspectLine], shown: Shown) -> str:
    """Such as "12 lines in rules.j2:3-18, tone.md:2"."""
    ranges = []
    for _, group in groupby(lines, lambda line: line.suspect.file):
        own = sorted(group, key=lambda line: line.first.line or 0)
        last = own[-1].first.line
        ending = f"-{last}" if last and last != own[0].first.line else ""
        ranges.append(place_of(own[0], shown) + ending)
    return f"{count(len(lines), 'line')} in {clip(', '.join(ranges), 160)}"


def activity_of(experiment: Experiment, shown: Shown) -> str:
    """What a search that is under way is doing."""
    progress = experiment.progress
    if progress.stage is Stage.BASELINE or not progress.narrowed:
        return f"{progress.stage.capitalize()}."
    extent = extent_of(experiment.lines(progress.narrowed), shown)
    return f"Confirming {extent}." if progress.stage is Stage.CONFIRMING else f"Down to {extent}."


def conclusion_of(experiment: Experiment, shown: Shown) -> str:
    """The outcome of a search that has ended, in a sentence or two."""
    progress, behaviour = experiment.progress, experiment.behaviour
    narrowed = experiment.lines(progress.narrowed)
    if progress.outcome is Outcome.FOUND:
        if len(progress.causes) == 1:
            return f"The model {behaviour} because of this line."
        return f"The model {behaviour} because of these lines. Any one of them is enough."
    if progress.outcome is Outcome.NOT_FOUND:
        return _nothing_found(experiment)
    if progress.outcome is Outcome.STOPPED:
        if not narrowed:
            return "Stopped before anything was narrowed down."
        return f"Stopped. It had narrowed the cause to {extent_of(narrowed, shown)}, unconfirmed."
    if progress.stage is Stage.BASELINE:
        if not progress.baseline.samples:
            return (
                f"Unstable: no sample of the unchanged request was decided: {experiment.undecided}."
            )
        return (
            f"Unstable: with nothing changed, the model {behaviour} in {Rate(*progress.baseline)} "
            "samples. That is too seldom to tell a cause from chance."
        )
    return (
        f"Unstable: removing {extent_of(narrowed, shown)} seemed to stop it, but no "
        f"{MOST_CAUSES} lines or fewer did so on fresh samples."
    )


def _nothing_found(experiment: Experiment) -> str:
    own = sum(each.suspect.tier == EDITABLE for each in experiment.suspects)
    others = len(experiment.suspects) - own
    if not experiment.suspects:
        return "Nothing in your files does this: the request has no line that could be removed."
    removed = [f"all {count(own, 'line')} of your files"] if own else []
    removed += [f"{count(others, 'line')} of retrieved or generated text"] if others else []
    return (
        f"Nothing in your files does this. The model still {experiment.behaviour} without "
        f"{' and '.join(removed)}."
    )


def rates_of(experiment: Experiment) -> list[tuple[str, Rate]]:
    """Each rate of the behaviour that was measured, after its label."""
    progress = experiment.progress
    them = "it" if len(progress.narrowed) == 1 else "them"
    rows = [
        ("as recorded", progress.baseline),
        (f"without {them}", progress.without),
        ("without other text", progress.control),
    ]
    return [(label, Rate(*tally)) for label, tally in rows if tally.samples]
