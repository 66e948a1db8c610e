"""The trials on a run's page: the trial that the run is, or those that tried one of its turns."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.base.jsontext import Record
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.html.prompts import prompts_of_turns
from shelfscope.runs.library import RunLibrary, Scope
from shelfscope.runs.model import Answerer, Run, when


def trials_data(run: Run, host_env: HostEnvironment) -> list[Record]:
    """A record for each trial, the newest first. A run's trials are those made in its folder."""
    library = RunLibrary(formats=registry.run_formats())
    is_a_trial = run.answered_by == Answerer.TRIAL
    if is_a_trial:
        library.update(Scope(files=[run.file]))
    else:
        library.update(Scope(folder=host_env.folder, with_recordings=True))
    candidates = [
        each
        for each in reversed(library.runs)
        if each.answered_by == Answerer.TRIAL and (is_a_trial or each.started >= run.started)
    ]
    if not candidates:
        return []
    # This imports all that it takes to send a request, which most pages can do without.
    from shelfscope.trials.recorded_trial import tried_turn

    runs_by_trial: dict[tuple[str, str, int], list[Run]] = defaultdict(list)
    for samples in map(library.open, candidates):
        tried = tried_turn(samples)
        if tried and (is_a_trial or (tried.run == run.id and 0 <= tried.turn < len(run.turns))):
            runs_by_trial[samples.file, tried.run, tried.turn].append(samples)
    return [
        {
            "title": f"Trial of turn {turn}" + (f" of run {tried_run[:8]}" if is_a_trial else ""),
            "turn": None if is_a_trial else turn,
            "when": when(runs[0].started),
            "requests": requests,
        }
        for (_, tried_run, turn), runs in reversed(runs_by_trial.items())
        if (requests := _requests(runs, host_env))
    ]


def _requests(runs: Sequence[Run], host_env: HostEnvironment) -> list[Record]:
    """Each request with its prompt, its answers, and its rate for every pick of the whole trial."""
    from shelfscope.trials.recorded_trial import sampled_requests

    requests = sampled_requests(runs)
    picks = dict.fromkeys(name for request in requests for name, _ in request.trial.picks)
    contexts = {run.identity: TurnContexts(run, host_env) for run in runs}
    records = []
    for run, turn, is_changed, trial in requests:
        rates = {name: trial.rate(name) for name in picks} if trial.decided else {}
        answers = Counter(sample.answer for sample in trial.samples)
        records.append(
            {
                "isChanged": is_changed,
                "model": trial.model,
                "samples": len(trial.samples),
                "picks": [
                    {
                        "name": name or "(no call)",
                        "text": str(rate),
                        "share": rate.hits / rate.samples,
                        "low": rate.low,
                        "high": rate.high,
                        "misfit": trial.fit_text(name) if trial.misfits(name) else "",
                    }
                    for name, rate in rates.items()
                ],
                "undecided": trial.undecided,
                "answers": answers.most_common(),
                **prompts_of_turns(contexts[run.identity], [turn], names_only_files=True),
            }
        )
    return records
