"""The `record` command: run an agent through the recorder, a stand-in or a replay."""

import contextlib
import os
import signal
import tempfile
import threading
from argparse import Namespace
from collections.abc import Mapping, Sequence

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.signals import handling_signals
from shelfscope.cli import output
from shelfscope.cli.child_process import ChildProcess
from shelfscope.cli.opening import prices_of
from shelfscope.cli.price_lookup import PriceLookup
from shelfscope.cli.replay_source import replay_source
from shelfscope.cli.replay_text import failure_text
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.routing import BASE_URLS, host_in, route, user_agents
from shelfscope.prompts.response import Response, reply
from shelfscope.proxy.addons.replay import Replay
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.addons.script import Received, Script
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.matching import Matcher
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.session import Session
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.sources.file_cache import FileCache

_STAND_IN_TEXT = "This is shelfscope's stand-in. No model was asked."
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


def record_command(args: Namespace) -> int:
    """Run the command. The exit status is the command's, or 1 if a check failed."""
    command = args.host_args
    child = ChildProcess()
    stop = threading.Event()
    host_env = HostEnvironment(os.path.realpath(os.getcwd()), FileCache())
    answerer = _answerer(args)
    prices = prices_of(args)
    host = host_in(command)[0]
    source = None
    replay = None
    if args.replay:
        source = replay_source(args)
        end_the_agent = child.end if command else stop.set
        replay = Replay(source.turns, Matcher(args.mask), end_the_agent, is_host=bool(host))
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="shelfscope-"))
        server = _listen(args.port)
        upstreams = Upstreams(server.url)
        stack.callback(server.close)
        redirect = route(command, host_env, upstreams, scratch, answerer is not Answerer.PROVIDER)
        writer = RecordingWriter(
            host_env.folder, _program(command), answerer, args.out, is_redacted=not args.no_redact
        )
        save = Save(writer, user_agents())
        stack.enter_context(writer)
        if replay:
            session = Session([replay, save])
        elif args.stand_in:
            session = Session([Script(_StandIn(host)), save])
        else:
            price_lookup = PriceLookup()
            stack.callback(price_lookup.close)
            outbound = Outbound({**host_env.variables, **redirect.own_variables})
            session = Session([price_lookup, save], outbound)
        # The server closes first, so that the requests in flight are still written.
        stack.callback(server.close)
        server.serve(SessionHandler(session, upstreams), session.aclose)
        for note in redirect.notes:
            output.say(f"shelfscope: {note}")
        try:
            env = {**os.environ, **redirect.env}
            status = child.run(redirect.args, env) if command else _wait(redirect.env, stop)
        except OSError as error:
            output.say(f"shelfscope: cannot run {command[0]}: {error.strerror}")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    from shelfscope.cli.recording_summary import summary_lines

    failure = ""
    if replay and source:
        failure = failure_text(replay, source)
    elif args.stand_in and not save.turns:
        failure = "The stand-in was never asked for a turn."
    # A closed terminal, or a Ctrl-C meant for the command, must not change the exit status.
    with contextlib.suppress(OSError, KeyboardInterrupt):
        if failure:
            output.say(failure)
        output.say("\n".join(summary_lines(save, command, answerer, prices)))
    return 1 if failure else status


def _answerer(args: Namespace) -> Answerer:
    if args.replay:
        return Answerer.REPLAY
    if args.stand_in:
        return Answerer.STAND_IN
    return Answerer.PROVIDER


def _listen(port: int) -> LoopbackServer:
    try:
        return LoopbackServer(port)
    except OSError as error:
        recovery = "Give another --port, or leave it out."
        reason = os.strerror(error.errno or 0)
        raise AxError(E_CONFIG, f"listen on port {port}", reason, recovery) from None


def _program(command: Sequence[str]) -> str:
    """The command's name and its script. Any other argument could be a secret."""
    return " ".join(map(os.path.basename, [*command[:1], *filter(os.path.isfile, command[1:3])]))


def _wait(env: Mapping[str, str], stop: threading.Event) -> int:
    with handling_signals(lambda number: stop.set()):
        output.write("".join(f"{name}={env[name]}\n" for name in BASE_URLS), exact=True)
        output.say("shelfscope: export these where the agent runs. Ctrl-C ends the recording.")
        while not stop.wait(0.2):
            pass
    # A replay that differs stops by itself. A script's late SIGTERM must not lose the reason.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    return 0


class _StandIn:
    """Gives every request the same words, and calls no tool."""

    def __init__(self, host: str | None) -> None:
        self._side_answer = registry.host(host).side_answer if host else _STAND_IN_TEXT

    def __call__(self, received: Received) -> Response:
        return reply(_STAND_IN_TEXT if received.request.tools else self._side_answer)
