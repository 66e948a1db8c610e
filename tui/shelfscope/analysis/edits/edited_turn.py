"""A recorded turn's request, with the edits that the user has since made to its source files."""

import os
import shlex
from typing import NamedTuple

from shelfscope.analysis.edits.from_history import sources_from_history
from shelfscope.analysis.edits.old_sources import (
    read_source,
    remembered_sources,
    run_environment,
    time_of,
)
from shelfscope.analysis.edits.texts import full_path, texts_of
from shelfscope.base.errors import invalid
from shelfscope.base.jsontext import Record
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.edits.applying import Edit, apply_edits
from shelfscope.prompts.wire import FORMATS, usual_format
from shelfscope.runs.model import RecordedRequest, Run


class EditedTurn(NamedTuple):
    """A turn's request before and after the edits. Copy whatever you change of the bodies."""

    recorded: Record
    body: Record
    # Every edit, applied or not, with its path as `show` prints it.
    edits: list[Edit]
    # How the old files are known, or that they are not.
    note: str
    # The absolute path of each source, to watch for saves.
    files: list[str]
    # The command that runs the real agent from this turn.
    fork_command: str
    # The recorded command, or None if it is unknown or some of it was hidden.
    command: list[str] | None
    # Whether the recording remembers the sources. If not, an edit may have been missed.
    is_remembered: bool = False

    @property
    def caveats(self) -> str:
        """The note, less a first sentence that only says that the sources are known."""
        return self.note.partition(". ")[2] if self.is_remembered else self.note


def edited_turn(
    run: Run, turn: int, host_env: HostEnvironment, with_git: bool = True
) -> EditedTurn:
    """Apply today's edits to a turn. Raises an AxError if the record lacks the request's body.

    If the recording remembers its sources, only those files are read. For any other record the
    folder is searched, and git is run unless `with_git` is false.
    """
    run.check_turn(turn)
    (recorded,) = run.requests([run.turns[turn]])
    body = _body_of(recorded, run.turns[turn].model) if recorded else None
    if recorded is None or body is None:
        subject = f"this record of {run.source} does not hold the whole request"
        raise invalid("apply the edits", subject, "Record the agent with `shelfscope record`.")
    host_env = run_environment(run, host_env.afresh())
    folder = host_env.folder
    remembered = remembered_sources(run, turn, texts_of(recorded.request))
    old = remembered or sources_from_history(
        recorded.request, run.host or run.source, host_env, time_of(run, turn), with_git
    )
    files = [old.memory.file(version) for version in old.versions]
    edited = apply_edits(body, files, lambda file: read_source(full_path(file, folder)))
    edits = [e._replace(file=host_env.shown(full_path(e.file, folder))) for e in edited.edits]
    memory = run.sources_at(run.turns[turn])
    command = memory.whole_command if memory else None
    return EditedTurn(
        recorded=body,
        body=edited.body,
        edits=edits,
        note=old.note,
        files=[os.path.abspath(full_path(file.file, folder)) for file in files],
        fork_command=fork_command(run, turn, command),
        command=command,
        is_remembered=remembered is not None,
    )


def _body_of(recorded: RecordedRequest, model: str) -> Record | None:
    """The body as it was sent or, for a transcript or a trace that has it all, encoded anew."""
    if recorded.stored:
        stored = recorded.stored.body()
        return stored.value if stored else None
    if recorded.missing:
        return None
    return FORMATS[usual_format(recorded.request.model or model)].encode_request(recorded.request)[
        1
    ]


def fork_command(run: Run, turn: int, command: list[str] | None) -> str:
    """The line to type for a fork. If the agent's command is not known, it says COMMAND."""
    words = ["shelfscope", "record", "--fork", f"{run.id[:8]}@{turn}", "--"]
    return shlex.join([*words, *(command or ["COMMAND"])])
