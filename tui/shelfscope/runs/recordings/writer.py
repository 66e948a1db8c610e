"""Appends to a recording. A failed write is counted, and never raised."""

import contextlib
import json
import os
import stat
import time
from collections import Counter
from typing import Self
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings import folder
from shelfscope.runs.recordings.lines import ForkPoint, Header, StoredBodies, compressed
from shelfscope.runs.recordings.packing import Packer

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


def _without_credentials(url: str) -> str:
    """A URL without its name, password and query."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _json(value: object) -> bytes:
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


class RecordingWriter:
    """Writes to `out`, or else to a new file in the state folder.

    `answered_by` applies to each exchange that does not say. If `is_linked`, the state folder gets
    a link to `out`.
    `lost` counts the requests that were not recorded, by cause. Raises an AxError if `out` cannot
    be opened or holds something already.
    """

    def __init__(
        self,
        workspace: str,
        program: str,
        answered_by: Answerer,
        out: str | None = None,
        is_linked: bool = True,
        forked_from: ForkPoint | None = None,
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
        self._file = -1
        self._is_mid_line = False
        if out:
            self._open_named_file(is_linked)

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
        """Append an exchange. Its line is one write, so a killed process leaves it whole."""
        line = self._line(exchange, request, response)
        try:
            if self._file < 0:
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                self._file = os.open(self.path, _FLAGS, 0o600)
            self._append([line] if self.written else [_json(self._header), line])
            self.written += 1
        except OSError as error:
            self._packer.forget()
            self.lost[f"{error.filename or self.path}: {error.strerror}"] += 1

    def _line(self, exchange: Exchange, request: bytes, response: bytes) -> bytes:
        exchange = msgspec.structs.replace(
            exchange,
            upstream=_without_credentials(exchange.upstream),
            answered_by=exchange.answered_by or self._header.answered_by,
        )
        packed = self._packer.pack(request, self._next_number)
        bodies = StoredBodies(
            number=self._next_number,
            indent=packed.indent,
            ending=packed.ending,
            request=msgspec.Raw(packed.request),
            response=msgspec.Raw(_json({"$zlib": compressed(response)})),
            pieces={name: msgspec.Raw(piece) for name, piece in packed.pieces.items()},
        )
        self._next_number += 1
        # A header's byte that is not UTF-8 is a lone surrogate here, which JSON cannot carry.
        facts = json.dumps(msgspec.to_builtins(exchange), ensure_ascii=False).encode(
            errors="replace"
        )
        return msgspec.json.encode(json.loads(facts) | msgspec.structs.asdict(bodies))

    def _append(self, lines: list[bytes]) -> None:
        start = b"\n" if self._is_mid_line else b""
        data = memoryview(start + b"".join(line + b"\n" for line in lines))
        while data:
            data = data[os.write(self._file, data) :]
            self._is_mid_line = bool(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file >= 0:
            with contextlib.suppress(OSError):
                os.close(self._file)
