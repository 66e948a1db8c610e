"""Asking a host: start it against the stand-in, keep the request that it sends, and end it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from shelfscope.core.log import log
from shelfscope.hosts import registry, supervisor
from shelfscope.hosts.common import PROMPT, past_proxies
from shelfscope.hosts.place import Place
from shelfscope.hosts.protocol import Host, Start, cannot_ask
from shelfscope.hosts.stand_in import Received, StandIn
from shelfscope.prompts.answers import Answer
from shelfscope.prompts.request import Request, parse_request

SECONDS = 45
_LAST_WORDS = 600

_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD|HEADERS")


class Capture(NamedTuple):
    """`raw` is the body as it came. `found` holds the names that each search gave, by its words."""

    raw: bytes
    request: Request
    version: str | None
    found: Mapping[str, list[str]]
    notes: tuple[str, ...]
    seconds: float


class _Exchange:
    """The stand-in's side of one start. The only tool that it ever calls is the host's search."""

    def __init__(self, host: Host, searches: Callable[[Request], Mapping[str, int]]) -> None:
        self.done = threading.Event()
        self.main: Received | None = None
        self.without_tools: Received | None = None
        self.found: dict[str, list[str]] = {}
        self._host, self._searches = host, searches
        self._asked: list[str] = []

    def answer(self, received: Received) -> Answer | None:
        request = parse_request(received.body)
        said = (block.text.strip() for block in request.blocks if block.role == "user")
        if not any(PROMPT in text.split("\n") for text in said) or "count" in received.path.lower():
            return Answer(self._host.side_answer)
        if self.main is None and not request.tools:
            # A request for a title or a route holds the message too, but never any tools.
            self.without_tools = received
            return Answer(self._host.side_answer)
        if self.main is None:
            self.main, searches = received, self._searches(request)
            calls = [self._host.search_call(asked, limit) for asked, limit in searches.items()]
            if calls:
                self._asked = list(searches)
                return Answer("", list(filter(None, calls)))
        elif self._asked:
            self.found = dict(
                zip(self._asked, self._host.search_results(received.body), strict=False)
            )
        self.done.set()
        return None


def program_of(name: str, place: Place) -> str:
    """The host's program on PATH. Raises an AxError if there is none."""
    host = registry.host(name)
    program = host.program and shutil.which(host.program, path=place.env.get("PATH", ""))
    if not program:
        recovery = "Install it to ask it. Until then, the files give a prediction."
        raise cannot_ask(host.title, f"`{host.program}` is not on PATH", recovery)
    return os.path.abspath(program)


@contextlib.contextmanager
def asking(
    name: str, place: Place, seconds: float = SECONDS, stop: threading.Event | None = None
) -> Iterator[Callable[[], Capture]]:
    """Starts the host, and with it the folder's hooks and servers. Raises an AxError.

    It gives a function that waits for the request. On leaving, every process of the host's is gone.
    """
    host, program = registry.host(name), program_of(name, place)
    exchange = _Exchange(host, lambda request: dict.fromkeys(host.unnamed_tools(request), 1000))
    began = time.monotonic()

    def wait() -> Capture:
        while not exchange.done.wait(0.05) and time.monotonic() - began < seconds:
            if stop and stop.is_set():
                break
        has_hung = not exchange.done.is_set()
        process.stop()
        received = exchange.main
        if received is None and not has_hung and b"(exit status" not in process.output:
            received = exchange.without_tools
        if received:
            return _capture_of(received, exchange, start, time.monotonic() - began)
        why = "it ended without sending a request"
        if has_hung:
            why = f"it sent no request within {seconds:g} s; a hook or an MCP server may hang"
        raise cannot_ask(host.title, why, f"Its last words: {process.last_words() or 'none'}")

    with (
        tempfile.TemporaryDirectory(prefix="shelfscope-", ignore_cleanup_errors=True) as scratch,
        StandIn(exchange.answer) as stand_in,
    ):
        start = host.start(place, stand_in.url, os.path.realpath(scratch))
        with contextlib.closing(_Process(program, start, place, scratch, exchange.done)) as process:
            yield wait


def capture(name: str, place: Place, stop: threading.Event | None = None) -> Capture:
    """Ask the host, and wait. Setting `stop` gives up."""
    with asking(name, place, stop=stop) as wait:
        return wait()


def _capture_of(received: Received, exchange: _Exchange, start: Start, seconds: float) -> Capture:
    text = received.raw.decode("utf-8", "replace")
    for scratch_path, own in start.stand_for.items():
        text = text.replace(json.dumps(scratch_path)[1:-1], json.dumps(own)[1:-1])
    request = parse_request(json.loads(text))
    for model in re.findall(r"/models/([^:/]+):", received.path):
        request = request._replace(model=model)
    version = next(iter(re.findall(r"/(\d+\.\d+\.[\w.-]+)", received.agent)), None)
    log.debug("captured %d bytes in %.2f s", len(received.raw), seconds)
    return Capture(received.raw, request, version, exchange.found, start.notes, seconds)


class _Process:
    """The host under its supervisor. `output` is the end of what it prints."""

    def __init__(
        self, program: str, start: Start, place: Place, scratch: str, ended: threading.Event
    ) -> None:
        env = {**place.env, "PWD": place.folder, **past_proxies(place.env), **start.env}
        self.output = b""
        self._secrets = [v for name, v in place.env.items() if len(v) > 7 and _SECRET.search(name)]
        self._process = subprocess.Popen(
            supervisor.supervised(
                [program, *start.args], lifeline=True, grace=start.grace, scratch=scratch
            ),
            cwd=place.folder,
            env={name: value for name, value in env.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            # Ctrl-C must not reach the supervisor before it has tidied up.
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._listen, args=(ended,), daemon=True)
        self._listener.start()

    def _listen(self, ended: threading.Event) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while data := pipe.read(65536):
                self.output = (self.output + data)[-8192:]
        ended.set()

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        self._process.wait()
        self._listener.join(1)

    def last_words(self) -> str:
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.output.decode("utf-8", "replace"))
        for secret in self._secrets:
            text = text.replace(secret, "‹hidden›")
        return " ".join(text.split())[-_LAST_WORDS:]
