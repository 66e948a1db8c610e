"""The process that follows a recording, and prints its `sources` lines for the recorder to append.

Its first line of input is a `Job`. It ends soon after its input does.
"""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable

import msgspec

from shelfscope.analysis.edits.tracer import Tracer
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Unreadable
from shelfscope.base.log import log
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.exchange import Body, StoredExchange
from shelfscope.runs.recordings.reader import Recording
from shelfscope.runs.recordings.sources import Sources, SourcesLine
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.gitrev import git

_POLL_SECONDS = 0.02
# After a search it rests for this many times as long, unless a new system prompt comes.
_REST = 3
# Once the command has ended, no search starts after this much processor time.
_LAST_SECONDS = 0.8


class Job(msgspec.Struct):
    """What to follow: a recording's path, its workspace, its command, and when that started."""

    recording: str
    folder: str
    command: list[str]
    started_ms: float


class _Follower(Recording):
    """Reads a recording as it grows, and hands each request to the tracer."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def add_exchange(
        self,
        stored: StoredExchange,
        body: Body,
        response_body: bytes | None,
        line_of: Callable[[str], int] | None = None,
    ) -> None:
        exchange = stored.exchange
        request = parse_request(body.value, exchange.path, self._content)
        self._tracer.add(request, exchange.host, exchange.time_ms or 0)

    def read_more(self, path: str) -> None:
        # The file is made when the first exchange ends.
        if os.path.isfile(path):
            with contextlib.suppress(Unreadable, OSError):
                self.follow(path, lambda more: None)


def _print(sources: Sources) -> None:
    if sources != Sources():
        line = json.dumps(msgspec.to_builtins(SourcesLine(sources)), separators=(",", ":"))
        print(line, flush=True)


def _trace_some(tracer: Tracer) -> None:
    try:
        tracer.trace_some()
    except Exception:
        log.exception("some text was not traced")
    _print(tracer.take_new())


def main() -> None:
    job = msgspec.convert(json.loads(sys.stdin.readline()), Job)
    input_reader = threading.Thread(target=sys.stdin.read, daemon=True)
    input_reader.start()
    host_env = HostEnvironment(job.folder, FileCache())
    tracer = Tracer(host_env, job.command, job.started_ms)
    with contextlib.suppress(AxError):
        _print(Sources(commit=git(job.folder, "rev-parse", "--verify", "HEAD")))
    follower = _Follower(tracer)
    rests_until = 0.0
    while input_reader.is_alive():
        follower.read_more(job.recording)
        started = time.monotonic()
        if tracer.has_prompts or (tracer.has_work and started >= rests_until):
            _trace_some(tracer)
            rests_until = time.monotonic() + _REST * (time.monotonic() - started)
        else:
            input_reader.join(_POLL_SECONDS)
    follower.read_more(job.recording)
    deadline = time.process_time() + _LAST_SECONDS
    while tracer.has_work and time.process_time() < deadline:
        _trace_some(tracer)
    _print(tracer.take_new())


if __name__ == "__main__":
    main()
