"""Lists a run once when both the recorder and the host itself wrote it down."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from shelfscope.runs.model import RECORDING
from shelfscope.runs.summary import Summary

# A host may write its transcript's header this many seconds before its first request.
_LONGEST_WAIT = 3600
# Under a trial it needs no one to type, so it asks within this many.
_LONGEST_START = 120
_LOG = "requests"


def _is_same_run(recorded: Summary, own: Summary) -> bool:
    """Gemini CLI sends no session id, so its runs are matched by folder, time and tokens."""
    if recorded.trial_times:
        is_then = any(-5 < time - own.started < _LONGEST_START for time in recorded.trial_times)
    else:
        is_then = -5 < recorded.started - own.started < _LONGEST_WAIT
    return (
        is_then
        and recorded.workspace == (own.workspace or recorded.workspace)
        # A host that was ended before its first answer has recorded no tokens.
        and own.first_tokens in (0, recorded.first_tokens)
        and recorded.about == own.about
    )


def _pairs(runs: Sequence[Summary]) -> Iterator[tuple[list[Summary], Summary]]:
    """Each top-level run of a host's transcript that was recorded, after its recorded runs."""
    recorded = defaultdict(list)
    for run in runs:
        if run.source == RECORDING and run.agent != RECORDING and not run.parent:
            recorded[run.agent].append(run)
    taken: set[str] = set()
    for own in runs if recorded else ():
        others = [run for run in recorded.get(own.source, ()) if run.id not in taken]
        twins = [run for run in others if own.id.endswith(tuple(run.session.split()))]
        alike = (run for run in others if not run.session and _is_same_run(run, own))
        twins = twins or sorted(alike, key=lambda run: abs(run.started - own.started))[:1]
        if twins and not own.parent_call:
            # A trial is one run, but the host wrote a transcript for each of its samples.
            taken.update(run.id for run in twins if not run.trial_times)
            yield twins, own


def _without_copies(runs: Sequence[Summary]) -> list[Summary]:
    """Of a run's copies and exports, keep the longest, and then the one that names its folder."""
    in_order = sorted(runs, key=lambda run: (run.turns, bool(run.workspace)))
    best = {run.id: run for run in in_order if run.source == RECORDING}
    logged = {(run.id, run.about) for run in runs if run.source == _LOG}
    return [
        run
        for run in runs
        if run.source != RECORDING or (best[run.id] is run and (run.id, run.about) not in logged)
    ]


def once_each(runs: Sequence[Summary]) -> list[Summary]:
    """Keeps the recording, unless the transcript has turns that were not recorded."""
    runs = _without_copies(runs)
    dropped: set[str] = set()
    for twins, own in _pairs(runs):
        is_whole = sum(run.turns for run in twins) >= own.turns
        dropped.update([own.id] if is_whole else (run.id for run in twins))
    # A sub-agent goes with its parent, and starts after it.
    for run in sorted(runs, key=lambda run: run.started) if dropped else ():
        if run.parent in dropped and run.parent_call:
            dropped.add(run.id)
    return [run for run in runs if run.id not in dropped]
