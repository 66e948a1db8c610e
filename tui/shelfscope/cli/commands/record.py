"""The `record` command: run an agent through the recorder, a stand-in, a replay or a fork."""

import contextlib
import os
import signal
import threading
from argparse import Namespace
from collections.abc import Mapping

from shelfscope.base.signals import handling_signals
from shelfscope.cli import output
from shelfscope.cli.child_process import ChildProcess
from shelfscope.cli.forking import confirm_repeated_calls, fork_plan, outcome_text
from shelfscope.cli.opening import prices_of
from shelfscope.cli.price_lookup import PriceLookup
from shelfscope.cli.replay_source import replay_source
from shelfscope.cli.replay_text import damage_text, failure_text
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.routing import BASE_URLS, host_in, user_agents
from shelfscope.live.recorder import RecorderOptions, recording
from shelfscope.prompts.response import Response
from shelfscope.proxy.addons.replay import Replay
from shelfscope.proxy.addons.save import host_of
from shelfscope.proxy.addons.script import Embeddings, Received, Script, stand_in_answer
from shelfscope.proxy.forking.addon import Fork
from shelfscope.proxy.matching import Matcher
from shelfscope.runs.model import Answerer
from shelfscope.sources.file_cache import FileCache

_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


def record_command(args: Namespace) -> int:
    """Run the command. The exit status is the command's, or 1 if a check failed."""
    command = args.host_args
    child = ChildProcess()
    stop = threading.Event()
    host_env = HostEnvironment(os.path.realpath(os.getcwd()), FileCache())
    prices = prices_of(args)
    host = host_in(command)[0]
    options = RecorderOptions(command, out=args.out, is_redacted=not args.no_redact, port=args.port)
    price_lookup = PriceLookup()
    source = None
    replay = None
    fork = None
    if args.replay:
        source = replay_source(args)
        if source.damaged_line:
            output.say(damage_text(source))
            return 1
        end_the_agent = child.end if command else stop.set
        replay = Replay(
            source.turns, Matcher(args.mask), end_the_agent, is_host=bool(host), hosts=user_agents()
        )
        options = options._replace(addons=[replay], answerer=Answerer.REPLAY, is_linked=False)
        if not args.out:
            # The requests are still counted for the summary, but none is kept.
            options = options._replace(out=os.devnull, is_redacted=False)
    elif args.stand_in:
        options = options._replace(
            addons=[_stand_in(host), Embeddings()], answerer=Answerer.STAND_IN
        )
    elif args.fork:
        plan = fork_plan(args)
        confirm_repeated_calls(plan, args.yes)
        fork = Fork(plan, Matcher(args.mask))
        options = options._replace(addons=[fork, price_lookup], forked_from=plan.point)
    else:
        options = options._replace(addons=[price_lookup])
    with contextlib.closing(price_lookup), recording(host_env, options) as (redirect, save):
        for note in redirect.notes:
            output.say(f"shelfscope: {note}")
        try:
            env = {**os.environ, **redirect.env}
            status = child.run(redirect.args, env) if command else _wait(redirect.env, stop)
        except OSError as error:
            output.say(f"shelfscope: cannot run {command[0]}: {error.strerror}")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    from shelfscope.cli.recording_summary import replay_summary_lines, summary_lines

    failure = ""
    if replay and source:
        failure = failure_text(replay, source)
    elif args.stand_in and not save.turns:
        failure = "The stand-in was never asked for a turn."
    # A closed terminal, or a Ctrl-C meant for the command, must not change the exit status.
    with contextlib.suppress(OSError, KeyboardInterrupt):
        if failure:
            output.say(failure)
        if fork:
            output.say(outcome_text(fork))
        if replay:
            summary = replay_summary_lines(save, command, replay.answered)
        else:
            summary = summary_lines(save, command, options.answerer, prices)
        output.say("\n".join(summary))
    return 1 if failure else status


def _wait(env: Mapping[str, str], stop: threading.Event) -> int:
    with handling_signals(lambda number: stop.set()):
        output.write("".join(f"{name}={env[name]}\n" for name in BASE_URLS), exact=True)
        output.say("shelfscope: export these where the agent runs. Ctrl-C ends the recording.")
        while not stop.wait(0.2):
            pass
    # A replay that differs stops by itself. A script's late SIGTERM must not lose the reason.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return 0


def _stand_in(named_host: str | None) -> Script:
    """The stand-in. A host's side request gets the answer that this host expects.

    A host that a script starts is not named in the command, so its User-Agent tells.
    """
    hosts = user_agents()

    def answer(received: Received) -> Response:
        host = named_host or host_of(received.user_agent, hosts)
        if not host:
            return stand_in_answer(received)
        return stand_in_answer(received, registry.host(host).side_answer)

    return Script(answer)
