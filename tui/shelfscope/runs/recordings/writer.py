"""Appends to a recording. A failed write is counted, and never raised."""

import contextlib
import json
import os
import stat
import time
from collections import Counter
from typing import Self
from uuid import uuid4

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings import folder
from shelfscope.runs.recordings.lines import Exchange, Header, pack
from shelfscope.runs.recordings.pieces import PieceWriter

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


class RecordingWriter:
    """Writes to `out`, or else to a new file in the state folder.

    If `is_linked`, the state folder gets a link to `out`.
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
    ) -> None:
        self.written, self.lost = 0, Counter[str]()
        self._header = Header(
            id=str(uuid4()),
            time_ms=round(time.time() * 1000),
            workspace=workspace,
            program=program,
            answered_by=answered_by,
        )
        self._own_path = folder.new_path(workspace, self._header.id)
        self.path = os.path.abspath(out) if out else self._own_path
        self._pieces, self._file, self._is_mid_line = PieceWriter(), -1, False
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
        """The line is one write, so a process that is killed leaves whole lines."""
        exchange.first_piece, exchange.response = self._pieces.next_id, pack(response)
        exchange.request, exchange.pieces = self._pieces.add(request)
        try:
            if self._file < 0:
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                self._file = os.open(self.path, _FLAGS, 0o600)
            self._append(*(() if self.written else (self._header,)), exchange)
            self.written += 1
        except OSError as error:
            self._pieces.forget()
            self.lost[f"{error.filename or self.path}: {error.strerror}"] += 1

    def _append(self, *records: Header | Exchange) -> None:
        lines = [""] if self._is_mid_line else []
        for record in records:
            fields = {name: getattr(record, name) for name in record.__struct_fields__}
            lines.append(json.dumps(fields, ensure_ascii=False, separators=(",", ":")))
        # A byte that is not UTF-8 is a lone surrogate here, and becomes a JSON escape.
        data = memoryview("\n".join([*lines, ""]).encode(errors="backslashreplace"))
        while data:
            data = data[os.write(self._file, data) :]
            self._is_mid_line = bool(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file >= 0:
            with contextlib.suppress(OSError):
                os.close(self._file)
