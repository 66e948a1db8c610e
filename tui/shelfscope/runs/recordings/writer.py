"""Appends to a recording. A failed write is counted, and never raised."""

import asyncio
import contextlib
import json
import os
import stat
import time
from collections import Counter
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.log import log
from shelfscope.base.own_folders import in_state
from shelfscope.base.redaction import Scrubber, with_strings
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings import folder
from shelfscope.runs.recordings.lines import ForkPoint, Header, StoredBodies, compressed
from shelfscope.runs.recordings.packing import Packer
from shelfscope.runs.recordings.scrubbing import BodyScrubber, without_values
from shelfscope.sources.plan import is_within
from shelfscope.sources.redact_settings import patterns_for

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


class SentExchange(Exchange, kw_only=True):
    """An exchange with the credentials that its request carried, which the writer hides."""

    credentials: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"<SentExchange {self.id}>"


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _without_credentials(url: str) -> str:
    """A URL without its name, password and query."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _is_in(body: bytes, value: str) -> bool:
    return value.encode(errors="replace") in body


def _json(value: object) -> bytes:
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def exchange_line(
    packer: Packer,
    number: int,
    exchange: Exchange,
    request: bytes,
    response: bytes | None,
    credentials: Collection[str] = (),
) -> bytes:
    """The line of a recording for one exchange. The bodies must be scrubbed already."""
    packed = packer.pack(request, number)
    bodies = StoredBodies(
        number=number,
        indent=packed.indent,
        ending=packed.ending,
        request=msgspec.Raw(packed.request),
        response=msgspec.Raw(_json(None if response is None else {"$zlib": compressed(response)})),
        pieces={name: msgspec.Raw(piece) for name, piece in packed.pieces.items()},
    )
    stored = {name: getattr(exchange, name) for name in Exchange.__struct_fields__}
    stored["upstream"] = _without_credentials(exchange.upstream)
    if exchange.tried is None:
        del stored["tried"]
    # A header's byte that is not UTF-8 is a lone surrogate here, which JSON cannot carry.
    facts = json.dumps(msgspec.to_builtins(stored), ensure_ascii=False).encode(errors="replace")
    facts = without_values(facts, credentials)
    return msgspec.json.encode(json.loads(facts) | msgspec.structs.asdict(bodies))


class RecordingWriter:
    """Writes to `out`, or else to a new file in the state folder.

    `answered_by` applies to each exchange that does not say. If `is_linked`, the state folder gets
    a link to `out`.

    A file outside the state folder is scrubbed of secrets and of what the workspace's `[redact]`
    patterns match, unless `is_redacted` is false. A request's own credentials are never written.

    `lost` counts the requests that were not recorded, by cause. The counts are final once the
    writer is closed. Raises an AxError if `out` cannot be opened or holds something already, or if
    a pattern is bad.
    """

    def __init__(
        self,
        workspace: str,
        program: str,
        answered_by: Answerer,
        out: str | None = None,
        is_linked: bool = True,
        forked_from: ForkPoint | None = None,
        is_redacted: bool = True,
    ) -> None:
        self.written, self.lost = 0, Counter[str]()
        self._header = Header(
            id=str(uuid4()),
            time_ms=round(time.time() * 1000),
            workspace=workspace,
            program=program,
            answered_by=answered_by,
            forked_from=forked_from,
        )
        self._own_path = folder.new_path(workspace, self._header.id)
        self.path = os.path.abspath(out) if out else self._own_path
        self._packer = Packer()
        self._next_number = 0
        self._held_sources: list[bytes] = []
        self._file = -1
        self._is_mid_line = False
        is_private = is_within(os.path.realpath(self.path), os.path.realpath(in_state()))
        self.is_redacted = is_redacted and bool(out) and not is_private
        self._scrubber = Scrubber(patterns_for(workspace) if self.is_redacted else ())
        self._bodies = BodyScrubber(self._scrubber)
        self._credentials: set[str] = set()
        # One thread writes every line, in order, so that no response waits for the scrubbing.
        self._thread = ThreadPoolExecutor(1, "recording")
        self._last_write: Future[None] | None = None
        if self.is_redacted:
            # This compiles the detector's patterns before the first request comes.
            Scrubber().scrub("password=compile-1-now", "text")
        if out:
            self._open_named_file(is_linked)

    @property
    def hidden(self) -> int:
        """How many different secrets, and matches of the patterns, were hidden."""
        return len(self._scrubber.found)

    def _open_named_file(self, is_linked: bool) -> None:
        try:
            self._file = os.open(self.path, _FLAGS, 0o600)
            found = os.fstat(self._file)
            if found.st_size:
                os.close(self._file)
                recovery = "Give --out a new file, or delete that one first."
                raise AxError(E_CONFIG, "record", f"{self.path} exists already", recovery)
            if stat.S_ISREG(found.st_mode):
                os.chmod(self.path, 0o600)
                if is_linked:
                    folder.link(self._own_path, self.path)
        except OSError as error:
            recovery = "Give --out a file that you may write, in a folder that exists."
            raise AxError(E_CONFIG, "record", f"{self.path}: {error.strerror}", recovery) from None

    def add(self, exchange: Exchange, request: bytes, response: bytes) -> None:
        """Append an exchange. Its line is one write, so a killed process leaves it whole.

        In an event loop, it is written while the loop goes on. `flushed` waits for that.
        """
        self._last_write = self._thread.submit(self._write, exchange, request, response)
        if not _is_in_event_loop():
            self.flush()

    def add_sources(self, line: bytes) -> None:
        """Append a `sources` line, scrubbed as a body is. Any thread may call this.

        It is held back until an exchange has been written, so a recording of nothing stays empty.
        """
        self._thread.submit(self._write_sources, line)

    def _write_sources(self, line: bytes) -> None:
        self._held_sources.append(line)
        self._write_held_sources()

    def _write_held_sources(self) -> None:
        while self.written and self._held_sources:
            line = without_values(self._held_sources.pop(0), self._credentials)
            if self.is_redacted:
                line = with_strings(line.decode(), self._scrubber.scrub).encode()
            with contextlib.suppress(OSError):
                self._append([line])

    def flush(self) -> None:
        """Wait until every exchange that was added is on disk, or counted as lost."""
        if self._last_write:
            self._last_write.result()

    async def flushed(self) -> None:
        """Like `flush`, while the event loop goes on."""
        if self._last_write:
            await asyncio.shield(asyncio.wrap_future(self._last_write))

    def _write(self, exchange: Exchange, request: bytes, response: bytes) -> None:
        try:
            self._write_line(self._line(exchange, *self._scrubbed(exchange, request, response)))
        except Exception as error:
            log.exception("a request was not recorded")
            self._packer.forget()
            self.lost[f"shelfscope failed with {type(error).__name__}"] += 1

    def _scrubbed(self, exchange: Exchange, request: bytes, response: bytes) -> tuple[bytes, bytes]:
        if isinstance(exchange, SentExchange):
            self._credentials |= exchange.credentials
        self._scrubber.found.update(each for each in self._credentials if _is_in(request, each))
        request = without_values(request, self._credentials)
        response = without_values(response, self._credentials, may_be_split=True)
        if self.is_redacted:
            return self._bodies.request(request), self._bodies.response(response)
        return request, response

    def _write_line(self, line: bytes) -> None:
        try:
            if self._file < 0:
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                self._file = os.open(self.path, _FLAGS, 0o600)
            self._append([line] if self.written else [_json(self._header), line])
            self.written += 1
            self._write_held_sources()
        except OSError as error:
            self._packer.forget()
            self.lost[f"{error.filename or self.path}: {error.strerror}"] += 1

    def _line(self, exchange: Exchange, request: bytes, response: bytes) -> bytes:
        exchange = msgspec.structs.replace(
            exchange, answered_by=exchange.answered_by or self._header.answered_by
        )
        line = exchange_line(
            self._packer, self._next_number, exchange, request, response, self._credentials
        )
        self._next_number += 1
        return line

    def _append(self, lines: list[bytes]) -> None:
        start = b"\n" if self._is_mid_line else b""
        data = memoryview(start + b"".join(line + b"\n" for line in lines))
        while data:
            data = data[os.write(self._file, data) :]
            self._is_mid_line = bool(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._thread.shutdown()
        if self._file >= 0:
            with contextlib.suppress(OSError):
                os.close(self._file)
