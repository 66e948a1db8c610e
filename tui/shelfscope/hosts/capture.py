"""Asking a host: start it against the stand-in, keep the request that it sends, and end it."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.base.log import log
from shelfscope.hosts import registry
from shelfscope.hosts.common import PROMPT
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.process import HostProcess, redactor_for
from shelfscope.hosts.protocol import Host, StartPlan, cannot_ask
from shelfscope.hosts.release import installed_release
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response, reply
from shelfscope.prompts.wire import parse_request
from shelfscope.proxy.server import LoopbackServer

if TYPE_CHECKING:
    from shelfscope.proxy.addons.script import Received

SECONDS = 45
# The limit of a search that is meant to list every tool.
_ALL = 1000


class Capture(NamedTuple):
    """The request that a host sent to the stand-in, and what its searches found.

    `raw` is the body as it came. `unnamed` are the deferred tools that only a search names.
    `hits` holds what each of the caller's searches gave, best first. It is None with no search.
    """

    raw: bytes
    request: Request
    version: str | None
    unnamed: Sequence[str]
    hits: Mapping[str, Sequence[str]] | None
    notes: tuple[str, ...]
    seconds: float


class _HostScript:
    """The stand-in's side of one start. The only tool that it ever calls is the host's search."""

    def __init__(self, host: Host, asks: Mapping[str, int]) -> None:
        self.done = threading.Event()
        self.main: Received | None = None
        self.is_answered = False
        self.without_tools: Received | None = None
        self.unnamed: list[str] = []
        self.hits: dict[str, list[str]] | None = None
        self._host, self._asks = host, asks
        self._searches: list[tuple[str, int]] = []

    def _plan_searches(self, request: Request) -> None:
        host = self._host
        self._searches = [(words, _ALL) for words in host.unnamed_tools(request)]
        if any(tool.name == host.search_tool for tool in request.tools):
            self.hits = {asked: [] for asked in self._asks}
            for asked, limit in self._asks.items():
                # Where hits come in no order, each longer list shows which is next.
                self._searches += [
                    (asked, n) for n in range(limit if host.search_keeps_order else 1, limit + 1)
                ]

    def _take_results(self, body: Record) -> None:
        for (asked, limit), names in zip(
            self._searches, self._host.search_results(body), strict=False
        ):
            kept = self.unnamed if limit == _ALL or self.hits is None else self.hits[asked]
            kept += [name for name in names if name not in kept]

    def answer(self, received: "Received") -> Response | None:
        request = received.request
        said = (block.text.strip() for block in request.blocks if block.role == "user")
        if not any(PROMPT in text.split("\n") for text in said):
            return reply(self._host.side_answer)
        if self.main is None and not request.tools:
            # A request for a title or a route holds the message too, but never any tools.
            self.without_tools = received
            return reply(self._host.side_answer)
        if self.main is None:
            self.main = received
            self._plan_searches(request)
            calls = [self._host.search_call(asked, limit) for asked, limit in self._searches]
            if calls:
                return reply("", filter(None, calls))
        else:
            self._take_results(received.body)
            self.is_answered = True
        self.done.set()
        return None


def program_of(name: str, host_env: HostEnvironment) -> str:
    """The host's program on PATH. Raises an AxError if there is none."""
    host = registry.host(name)
    program = host.program and shutil.which(host.program, path=host_env.variables.get("PATH", ""))
    if not program:
        recovery = "Install it to ask it. Until then, the files give a prediction."
        raise cannot_ask(host.title, f"`{host.program}` is not on PATH", recovery)
    return os.path.abspath(program)


def capture(
    name: str,
    host_env: HostEnvironment,
    seconds: float = SECONDS,
    stop: threading.Event | None = None,
    asks: Mapping[str, int] | None = None,
) -> Capture:
    """Start the host, with the folder's hooks and servers, and wait for its first request.

    `asks` are searches to run, each with the most hits that are wanted. Setting `stop` gives up.
    On return, every process of the host has ended. Raises an AxError.
    """
    host, program = registry.host(name), program_of(name, host_env)
    host_env = host_env._replace(release=installed_release(name, host_env))
    script = _HostScript(host, asks or {})
    redact = redactor_for(host, host_env)
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="shelfscope-", ignore_cleanup_errors=True) as scratch,
        LoopbackServer() as server,
    ):
        start = host.start(host_env, server.url, os.path.realpath(scratch))
        process = HostProcess(program, start, host_env, scratch, script.done)
        with contextlib.closing(process):
            # aiohttp is slow to import, so it loads while the host starts.
            from shelfscope.proxy.stand_in import stand_in

            server.serve(stand_in(script.answer))
            while not script.done.wait(0.05) and time.monotonic() - began < seconds:
                if stop and stop.is_set():
                    break
            has_hung, took = not script.done.is_set(), time.monotonic() - began
            output = process.describe_output(redact)
            has_failed = b"(exit status" in process.output
    if script.hits and not script.is_answered:
        raise cannot_ask(host.title, "it gave no answer to the search", output)
    if received := script.main or (None if has_hung or has_failed else script.without_tools):
        return _capture_of(received, script, start, took)
    why = "it ended without sending a request"
    if has_hung:
        why = f"it sent no request within {seconds:g} s; a hook or an MCP server may hang"
    raise cannot_ask(host.title, why, output)


def search(
    name: str,
    host_env: HostEnvironment,
    asked: str,
    seconds: float = SECONDS,
    stop: threading.Event | None = None,
) -> Sequence[str]:
    """What the host's own tool search gives, best first. Raises an AxError if it has none."""
    host = registry.host(name)
    if not host.search_tool:
        raise cannot_ask(
            host.title,
            "it has no tool search: it sends every tool in full",
            "`context` shows them.",
        )
    captured = capture(name, host_env, seconds, stop, {asked: host.search_limit})
    if captured.hits is None:
        why = f"it offers the model {captured.request.model} no tool search here"
        raise cannot_ask(
            host.title, why, "Declare an MCP server, or try another model with --model."
        )
    return captured.hits[asked]


def _capture_of(
    received: "Received", script: _HostScript, start: StartPlan, seconds: float
) -> Capture:
    text = received.raw.decode("utf-8", "replace")
    for scratch_path, own in start.stand_for.items():
        text = text.replace(json.dumps(scratch_path)[1:-1], json.dumps(own)[1:-1])
    request = parse_request(json.loads(text), received.path)
    version = next(iter(re.findall(r"/(\d+\.\d+\.[\w.-]+)", received.user_agent)), None)
    log.debug("captured %d bytes in %.2f s", len(received.raw), seconds)
    return Capture(
        received.raw, request, version, script.unnamed, script.hits, start.notes, seconds
    )
