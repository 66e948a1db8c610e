"""Builds and runs a recording. It knows no command line, and prints nothing."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.analysis.edits.remember_sources import RememberSources
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect
from shelfscope.hosts.routing import route, user_agents
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.session import Addon, Session
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.lines import ForkPoint
from shelfscope.runs.recordings.writer import RecordingWriter


class RecorderOptions(NamedTuple):
    """How to record."""

    # The agent's command. It is empty if the caller points the agent at the recorder itself.
    command: Sequence[str] = ()
    # The addons that see each request before it is forwarded, and may answer it.
    addons: Sequence[Addon] = ()
    # Unless this is the provider, nothing is forwarded, and the agent gets placeholder keys.
    answerer: Answerer = Answerer.PROVIDER
    forked_from: ForkPoint | None = None
    # The file to write, or None for a new one in the state folder.
    out: str | None = None
    # Whether the state folder gets a link to `out`, so that its runs are listed.
    is_linked: bool = True
    is_redacted: bool = True
    # The port to listen on, or 0 for any.
    port: int = 0


class Recorder(NamedTuple):
    """A running recorder: how to start the agent, and what has been saved."""

    redirect: Redirect
    save: Save


@contextlib.contextmanager
def recording(host_env: HostEnvironment, options: RecorderOptions) -> Iterator[Recorder]:
    """Serve and record until the block ends. Raises an AxError if it cannot start."""
    is_offline = options.answerer is not Answerer.PROVIDER
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="shelfscope-"))
        server = _listen(options.port)
        stack.callback(server.close)
        upstreams = Upstreams(server.url)
        redirect = route(options.command, host_env, upstreams, scratch, is_offline)
        writer = RecordingWriter(
            host_env.folder,
            _program(options.command),
            options.answerer,
            options.out,
            is_linked=options.is_linked,
            forked_from=options.forked_from,
            is_redacted=options.is_redacted,
        )
        stack.enter_context(writer)
        save = Save(writer, user_agents())
        addons = [*options.addons, save]
        # A replay sends nothing new, so it has no sources of its own to remember.
        if options.answerer is not Answerer.REPLAY:
            addons.append(stack.enter_context(RememberSources(writer, host_env, options.command)))
        outbound = None
        if not is_offline:
            outbound = Outbound({**host_env.variables, **redirect.own_variables})
        session = Session(addons, outbound)
        # The server closes first, so that the requests in flight are still written.
        stack.callback(server.close)
        server.serve(SessionHandler(session, upstreams), session.aclose)
        yield Recorder(redirect, save)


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
