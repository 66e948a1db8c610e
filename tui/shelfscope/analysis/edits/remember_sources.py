"""The RememberSources addon, which makes a recording remember where its text came from."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import IO, Self

from shelfscope.base.log import log
from shelfscope.base.redaction import HIDDEN, Redactor, secrets_in
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.proxy.session import Addon
from shelfscope.runs.recordings.lines import SOURCES_KEY
from shelfscope.runs.recordings.writer import RecordingWriter

# The tracer stops by itself about a second after the command. This is for one that cannot.
_LONGEST_WAIT_SECONDS = 30
# The options after which an interpreter takes a program's text.
_CODE_OPTIONS = ("-c", "-lc", "-e", "--eval")


class RememberSources(Addon):
    """While it is entered, `sources` lines are added to the writer's recording.

    Enter it after the writer, and leave it once the last exchange has been added. The tracing is
    done by another process, which follows the file: a thread that searches a folder would hold
    Python's lock, and so slow down every stream. If that fails, the recording only lacks sources.
    """

    def __init__(
        self, writer: RecordingWriter, host_env: HostEnvironment, command: Sequence[str]
    ) -> None:
        self._writer, self._host_env, self._command = writer, host_env, list(command)
        self._process: subprocess.Popen[bytes] | None = None
        self._copier: threading.Thread | None = None

    def __enter__(self) -> Self:
        # Reading from a pipe or a device would take the recording from whoever it is meant for.
        if os.path.exists(self._writer.path) and not os.path.isfile(self._writer.path):
            return self
        job = {
            "recording": self._writer.path,
            "folder": self._host_env.folder,
            "command": self._command,
            "started_ms": time.time() * 1000,
        }
        try:
            # -P keeps the project's own modules off the path, and a session keeps Ctrl-C away.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "shelfscope.analysis.edits.tracing_process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=dict(self._host_env.variables),
                start_new_session=True,
            )
            assert self._process.stdin
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()
        except OSError:
            log.exception("the sources will not be remembered")
            return self
        self._copier = threading.Thread(target=self._copy, args=[self._process.stdout], daemon=True)
        self._copier.start()
        return self

    def _copy(self, lines: IO[bytes]) -> None:
        command = stored_command(self._command, self._host_env.variables, self._writer.is_redacted)
        if command:
            self._writer.add_sources(json.dumps({SOURCES_KEY: {"command": command}}).encode())
        for line in lines:
            if line.endswith(b"\n"):
                self._writer.add_sources(line.rstrip())

    def __exit__(self, *error: object) -> None:
        if self._process is None or self._process.stdin is None:
            return
        with self._process as process:
            try:
                self._writer.flush()
                with contextlib.suppress(OSError):
                    self._process.stdin.close()
                # A second Ctrl-C only stops the wait.
                with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                    process.wait(_LONGEST_WAIT_SECONDS if self._writer.written else 0)
            finally:
                process.kill()
                if self._copier:
                    self._copier.join()


def stored_command(
    command: Sequence[str], variables: Mapping[str, str], is_shared: bool
) -> list[str]:
    """The command without its secrets. If it `is_shared`, it is also without a program's text."""
    redact = Redactor(secrets_in(variables))
    words = []
    for before, word in zip(["", *command], command, strict=False):
        # An option may be all that shows its value to be a secret, as in `--api-key VALUE`.
        settings = [f"{command[0]} {word}"]
        if before.startswith("-") and not word.startswith("-"):
            settings += [f"{command[0]} {before} {word}", f"{before}={word}"]
        is_secret = any(not redact(text).endswith(word) for text in settings)
        is_code = is_shared and (before in _CODE_OPTIONS or "\n" in word)
        words.append(HIDDEN if is_secret or is_code else word)
    return words
