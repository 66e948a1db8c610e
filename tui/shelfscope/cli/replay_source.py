"""Finds what `record --replay` answers from, and which of it the agent has to ask for."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import Unreadable
from shelfscope.calls.store import Store
from shelfscope.cli.run_lookup import find_run
from shelfscope.proxy.addons.replay import RecordedTurn, recorded_turns
from shelfscope.proxy.other_requests import Endpoint
from shelfscope.runs.cassettes.reader import Cassette
from shelfscope.runs.formats import reader_for
from shelfscope.runs.library import split_turn
from shelfscope.runs.model import Run
from shelfscope.runs.record_lines import open_record
from shelfscope.runs.recordings.readable_reader import ReadableRecording
from shelfscope.runs.recordings.reader import Recording

# The formats that hold each response as the agent received it.
Replayable = Recording | Cassette

RECORD_IT = "Record the agent once with `shelfscope record -- COMMAND`, and give that run."


class ReplaySource(NamedTuple):
    """The part of a recording that is replayed."""

    file: str
    # The runs that the agent has to go through.
    runs: Sequence[Run]
    # Every request that can be answered.
    turns: Sequence[RecordedTurn]
    # The ids of the exchanges among them that the agent has to ask for.
    required: frozenset[str]
    # How many of the file's runs are not replayed.
    runs_left_out: int
    # The first line that is damaged or follows a missing one, if there is one.
    damaged_line: int | None


def replay_source(args: Namespace) -> ReplaySource:
    """A file stands for all its runs, and a run's id for that run and its descendants."""
    file, run_id = split_turn(args.replay)[0], None
    if not os.path.isfile(file):
        with contextlib.closing(Store()) as store:
            named = find_run(open_library(store, in_parallel=True), args.replay, args).run
        if not isinstance(named.contents, Replayable):
            raise AxError(E_CONFIG, "replay", f"{args.replay} is not a recording", RECORD_IT)
        file, run_id, recording = named.file, named.id, named.contents
    else:
        recording = read_recording(file)
    in_file = recording.runs()
    runs = in_file if run_id is None else _with_descendants(run_id, in_file)
    # A host sends a side request, such as for a title, only if it has the time.
    expected = [run for run in runs if not (run.is_side_request and run.host) or run.id == run_id]
    required = recorded_turns(expected)
    others = [RecordedTurn("", 0, stored) for stored in recording.other_exchanges()]
    if len(runs) == len(in_file):
        # Nothing says which run such a request serves, so only a whole recording requires it.
        required += filter(_is_work_of_the_agent, others)
    turns = [*_leading_up_to(run_id, in_file), *recorded_turns(runs), *others]
    damaged_line = damaged_line_of(recording, file)
    if not turns:
        state = "is damaged, and holds" if damaged_line else "holds"
        raise AxError(E_CONFIG, "replay", f"{args.replay} {state} no request", RECORD_IT)
    required_ids = frozenset(turn.exchange.id for turn in required)
    return ReplaySource(file, expected, turns, required_ids, len(in_file) - len(runs), damaged_line)


def read_recording(file: str) -> Replayable:
    """The whole of a recording, which may hold no run. Raises an AxError if it is none."""
    try:
        reader = reader_for([file], [])
        if isinstance(reader, Replayable):
            reader.follow(os.path.abspath(file), lambda more: None)
            return reader
    except Unreadable as error:
        problem = error.at(file)
        raise AxError(E_CONFIG, "replay", f"{file}: {problem.message}", problem.fix) from None
    except (OSError, EOFError) as error:
        raise AxError(E_CONFIG, "replay", f"{file} cannot be read: {error}", RECORD_IT) from None
    raise AxError(E_CONFIG, "replay", f"{file} is not a recording", RECORD_IT)


def _with_descendants(run_id: str, runs: Sequence[Run]) -> list[Run]:
    found = [run for run in runs if run.id == run_id]
    # The list grows while it is walked.
    for parent in found:
        found += [run for run in runs if run.parent == parent.id and run not in found]
    return found


def _leading_up_to(run_id: str | None, runs: Sequence[Run]) -> list[RecordedTurn]:
    """For a fork, the turns of earlier runs that an agent goes through to reach it."""
    by_id = {run.id: run for run in runs}
    turns: list[RecordedTurn] = []
    fork = by_id.pop(run_id or "", None)
    while fork and fork.is_fork and (parent := by_id.pop(fork.parent or "", None)):
        shared_calls = {call.id for call in parent.calls if call.turn < (fork.forked_at or 0)}
        for child in runs:
            is_shared = child.is_side_request or child.parent_call in shared_calls
            if child.parent == parent.id and is_shared:
                turns = recorded_turns(_with_descendants(child.id, runs)) + turns
        turns = recorded_turns([parent])[: fork.forked_at] + turns
        fork = parent
    return turns


def _is_work_of_the_agent(other: RecordedTurn) -> bool:
    """False for a look-up, which may be cached, and for what a host sends of its own accord."""
    return not (Endpoint.of_exchange(other.exchange).is_look_up or other.exchange.host)


def damaged_line_of(recording: Replayable, file: str) -> int | None:
    """The first line that is damaged or follows a missing one, if there is one."""
    if recording.is_damaged:
        return next((p.line for p in recording.problems if p.code == "bad-line"), recording.line)
    if isinstance(recording, ReadableRecording | Cassette):
        return None
    # A reader leaves a last line that is cut short, because it may still be being written.
    with open_record(file) as opened:
        opened.seek(recording.offset)
        return recording.line + 1 if opened.read(1) else None
