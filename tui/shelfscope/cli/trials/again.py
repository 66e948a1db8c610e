"""`try --again`: sending a recorded turn again, as it was or with a change."""

import contextlib
import os
import random
from argparse import Namespace
from typing import Any, NamedTuple

from shelfscope.analysis.edits.edited_turn import EditedTurn, edited_turn
from shelfscope.analysis.edits.old_sources import run_environment
from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.errors import AxError, invalid
from shelfscope.base.text import clip, count
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.run_lookup import find_run
from shelfscope.cli.trials.cause_text import ProgressLines, result_text
from shelfscope.cli.trials.comparison_text import answers_text, change_text, rates_text
from shelfscope.cli.trials.running import (
    announce_variant,
    judge_of,
    picks_table,
    run_trial,
    say_spending,
    say_stopped,
    say_verdict,
    sender_of,
    trial_json,
)
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.library import split_turn
from shelfscope.runs.model import Run
from shelfscope.sources.file_cache import FileCache
from shelfscope.trials import again
from shelfscope.trials.causes.experiment import Experiment, recorded_behaviour
from shelfscope.trials.causes.search import Outcome
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.variants.changing import Change, change_of
from shelfscope.trials.variants.comparison import compare
from shelfscope.trials.variants.lines import lines_of_turn
from shelfscope.trials.variants.measuring import measure, open_session
from shelfscope.trials.variants.selection import select
from shelfscope.trials.variants.variant import Variant, recorded_variant

_MOST_FILES_NAMED = 3


class _Turn(NamedTuple):
    """The turn that `--again` names."""

    run: Run
    number: int
    host_env: HostEnvironment

    @property
    def where_it_ran(self) -> HostEnvironment:
        """The environment in the run's own folder, from which its files are named."""
        return run_environment(self.run, self.host_env)


def try_again(args: Namespace) -> int:
    """Send a recorded turn again, print the result, and return the exit status."""
    name, number = split_turn(args.again)
    with contextlib.closing(Store()) as store:
        of_any_host = Namespace(**vars(args) | {"everywhere": False, "host": None})
        run = find_run(open_library(store, in_parallel=True), name, of_any_host).run
        if number is None and len(run.turns) > 1:
            subject = f"the run has {len(run.turns):,} turns"
            raise invalid("send the turn again", subject, f"Name one, as in {name}@0.")
        host_env = HostEnvironment(os.getcwd(), FileCache(), model=args.model)
        turn = _Turn(run, number or 0, host_env)
        if args.find_cause:
            return _find_cause(args, turn)
        if args.with_edits or args.without:
            return _try_changed(args, turn)
        return _try_as_recorded(args, turn)


def _try_as_recorded(args: Namespace, turn: _Turn) -> int:
    variant = recorded_variant(*turn)
    # A record that lacks the raw body can still be sent, though its edits cannot be known.
    with contextlib.suppress(AxError):
        _say_if_sources_changed(edited_turn(*turn))
    sender = _sender(args, turn, variant, args.samples)
    variant = _ready_to_send(args, variant, sender)
    trial, judge = Trial(variant.model), judge_of(args)

    async def send() -> None:
        async with contextlib.aclosing(open_session(sender)) as session:
            await measure(variant, judge, session, args.samples, trial=trial)

    run_trial(send(), trial, sender)
    answer = again.recorded_answer(turn.run, turn.number)
    if args.json:
        output.write_json(trial_json(trial, sender, judge) | {"recorded": answer})
    elif trial.samples:
        output.write(answers_text(answer, [("new", trial)]) + picks_table(trial))
    say_spending(sender)
    return say_verdict(trial, judge)


def _try_changed(args: Namespace, turn: _Turn) -> int:
    edited = edited_turn(*turn) if args.with_edits else None
    if edited:
        _say_unapplied(edited)
        if edited.body == edited.recorded:
            return _send_nothing(args, turn, edited)
    recorded = recorded_variant(*turn)
    change = _change(args, turn, recorded, edited)
    if not args.json:
        output.write(change_text(change, turn.where_it_ran))
    sender = _sender(args, turn, recorded, 2 * args.samples)
    changed = _ready_to_send(args, change.variant, sender)
    before, after, judge = Trial(recorded.model), Trial(changed.model), judge_of(args)
    run_trial(compare(recorded, changed, before, after, sender, args.samples), after, sender)
    after.stopped = after.stopped or before.stopped
    answer = again.recorded_answer(turn.run, turn.number)
    if args.json:
        more = {"recorded": answer, "before": before.to_json()}
        output.write_json(trial_json(after, sender, judge) | more | _edits_json(edited))
    elif after.samples:
        output.write(answers_text(answer, [("before", before), ("after", after)]))
        output.write("".join(rates_text(before, after, judge)))
    say_spending(sender)
    return say_verdict(after, judge)


def _find_cause(args: Namespace, turn: _Turn) -> int:
    variant = recorded_variant(*turn)
    judge = judge_of(args)
    if judge == Judge():
        judge = recorded_behaviour(turn.run, turn.number)
    first_series = random.getrandbits(48) if args.fresh else 0
    experiment = Experiment(turn.run, turn.number, variant, judge, turn.host_env, first_series)
    sender = _sender(args, turn, variant, experiment.likely_requests)
    _ready_to_send(args, variant, sender)
    shown = turn.where_it_ran.shown
    output.say(
        f"Searching {count(len(experiment.suspects), 'line')}. That takes about "
        f"{experiment.likely_requests} requests for one cause, and half as many more for a second."
    )

    async def search() -> None:
        async with contextlib.aclosing(open_session(sender)) as session:
            await experiment.run(session, ProgressLines(experiment, shown))

    has_finished = run_trial(search(), None, sender)
    if args.json:
        spent = {"tokens": sender.budget.tokens._asdict(), "cost": sender.budget.cost}
        output.write_json(experiment.to_json() | spent)
    else:
        output.write("".join(result_text(experiment, args.again, shown)))
    cached = experiment.samples - experiment.requests
    from_cache = f", and took {count(cached, 'sample')} from the cache" if cached > 0 else ""
    output.say(f"It sent {count(experiment.requests, 'request')}{from_cache}.")
    say_spending(sender)
    if experiment.stopped:
        say_stopped(experiment.stopped)
    if experiment.stopped or not has_finished:
        output.say("The same command goes on from here, as every sample is kept.")
    return 0 if experiment.progress.outcome is Outcome.FOUND else 1


def _change(args: Namespace, turn: _Turn, recorded: Variant, edited: EditedTurn | None) -> Change:
    """The recorded request with the user's edits, and without what `--without` names."""
    lines = lines_of_turn(turn.run, turn.number, recorded, turn.host_env)
    left_out = select(args.without, lines, recorded.request.tools, turn.where_it_ran.folder)
    if edited is None:
        return change_of(recorded, lines, recorded.body, left_out)
    applied = {edit.file for edit in edited.edits if edit.applied}
    edited_files = [file for file in edited.files if turn.where_it_ran.shown(file) in applied]
    return change_of(recorded, lines, edited.body, left_out, edited_files)


def _sender(args: Namespace, turn: _Turn, recorded: Variant, planned: int) -> Sender:
    sender = sender_of(args, planned)
    again.start_from_the_record(sender.budget, turn.run, turn.number, recorded.resend())
    return sender


def _ready_to_send(args: Namespace, variant: Variant, sender: Sender) -> Variant:
    """The variant after `--edit`. Raises an AxError if the cap cannot be kept for its model."""
    if args.edit:
        variant = variant.as_typed(again.edited(variant.resend().body))
    announce_variant(variant, sender)
    return variant


def _say_if_sources_changed(edited: EditedTurn) -> None:
    files = list(dict.fromkeys(edit.file for edit in edited.edits))
    if not files:
        return
    named = ", ".join(files[:_MOST_FILES_NAMED])
    if len(files) > _MOST_FILES_NAMED:
        named += f" and {len(files) - _MOST_FILES_NAMED} more"
    output.say(
        f"The sources have changed since this turn: {named}. "
        "This sends the request as it was recorded. Add --with-edits to apply your edits."
    )


def _say_unapplied(edited: EditedTurn) -> None:
    if edited.caveats:
        output.say(edited.caveats)
    unapplied = [edit for edit in edited.edits if not edit.applied]
    for edit in unapplied:
        output.say(f"Not applied: {edit.file}:{edit.line}: {edit.reason}.")
    if unapplied:
        output.say(f"To try every edit, run the agent from this turn: {edited.fork_command}")


def _send_nothing(args: Namespace, turn: _Turn, edited: EditedTurn) -> int:
    """Report that no edit changes the request. The JSON has the same keys as after a trial."""
    if args.json:
        empty = Trial(turn.run.turns[turn.number].model)
        answer = again.recorded_answer(turn.run, turn.number)
        more = {"recorded": answer, "before": empty.to_json(), **_edits_json(edited)}
        output.write_json(trial_json(empty, sender_of(args, 0), judge_of(args)) | more)
    if edited.edits:
        why = "no edit applies to this request"
    elif edited.files:
        files = ", ".join(map(turn.where_it_ran.shown, edited.files))
        why = f"no edit was found in this turn's sources: {clip(files, 300)}"
    else:
        why = "no source file of this turn is known"
    output.say(f"shelfscope: nothing was sent, because {why}.")
    return 1


def _edits_json(edited: EditedTurn | None) -> dict[str, Any]:
    return {"edits": [edit._asdict() for edit in edited.edits]} if edited else {}
