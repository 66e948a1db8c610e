"""`try --again`: sending a recorded turn again."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.errors import invalid
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.run_lookup import find_run
from shelfscope.cli.trials.running import run_trial, sender_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.proxy.outbound import Outbound
from shelfscope.runs.library import split_turn
from shelfscope.sources.file_cache import FileCache
from shelfscope.trials import again
from shelfscope.trials.samples import Trial, take_samples
from shelfscope.trials.sender import Sender


def try_again(args: Namespace) -> tuple[Trial, Sender, str]:
    name, turn = split_turn(args.again)
    with contextlib.closing(Store()) as store:
        of_any_host = Namespace(**vars(args) | {"everywhere": False, "host": "all"})
        run = find_run(open_library(store, in_parallel=True), name, of_any_host).run
        if turn is None and len(run.turns) > 1:
            subject = f"the run has {len(run.turns):,} turns"
            raise invalid("send the turn again", subject, f"Name one, as in {name}@0.")
        host_env = HostEnvironment(os.getcwd(), FileCache(), model=args.model)
        resend = again.resend(run, turn or 0, host_env)
        sender = sender_of(args, args.samples)
        again.start_from_the_record(sender.budget, run, turn or 0, resend)
        recorded = again.recorded_answer(run, turn or 0)
    if args.edit:
        resend = resend._replace(body=again.edited(resend.body))
    flow, removed = resend.flow()
    if removed:
        output.say(f"Removed, because the provider itself would run them: {', '.join(removed)}.")
    trial = Trial(f"{resend.to.format}:{flow.request.prompt.model}")
    sender.budget.check_priced(flow.request.prompt.model or "")

    async def send() -> None:
        session = sender.session(Outbound(os.environ, reuses_connections=False))
        async with contextlib.aclosing(session):
            take = partial(again.sample_again, session, flow)
            await take_samples(trial, take, args.samples)

    run_trial(send(), trial, sender)
    return trial, sender, recorded


def answer_lines(trial: Trial, recorded: str) -> Iterator[str]:
    """The recorded answer and then the new ones, as lines. Equal answers are shown once."""
    answers = [sample.answer for sample in trial.samples]
    rows = [("recorded", recorded or "(the record holds no answer)")]
    rows += [(f"new {answers.count(a)}/{len(answers)}", a) for a in dict.fromkeys(answers)]
    for label, answer in rows:
        for n, line in enumerate(answer.split("\n")):
            yield f"{'' if n else label:<10}│ {line}\n"
    yield "\n"
