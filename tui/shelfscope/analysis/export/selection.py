"""Chooses the exchanges of a file that belong in the export of one run or turn."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.export.other_requests import others_of
from shelfscope.base.errors import invalid
from shelfscope.prompts.wire import is_turn
from shelfscope.runs.exchange import StoredExchange
from shelfscope.runs.exchange_reader import ExchangeReader
from shelfscope.runs.model import Run, Turn


class Selection(NamedTuple):
    """What an export holds."""

    # The run, and then its sub-agents and side requests.
    runs: Sequence[Run]
    # Every exchange to write, in order.
    exchanges: Sequence[StoredExchange]
    # Those among them that only lead up to the run, and are not its turns.
    earlier: Sequence[StoredExchange]
    # How many requests that are no turn may be the run's, but may also be another's.
    left_out: int = 0


def _reader_of(run: Run) -> ExchangeReader:
    if isinstance(run.contents, ExchangeReader) and run.turns and run.exchange_at(run.turns[0]):
        return run.contents
    subject = f"this record of {run.source} does not hold the requests that were sent"
    recovery = "Record the agent with `shelfscope record`, or share a page with `show --html`."
    raise invalid("export the run", subject, recovery)


def select_turn(run: Run, turn: int) -> Selection:
    """One turn, after the exchanges that the provider holds for it."""
    reader = _reader_of(run)
    run.check_turn(turn)
    number = run.turns[turn].request or 0
    earlier = reader.chain_before(number)
    return Selection([run], [*earlier, reader.stored(number)], earlier)


def select_run(run: Run) -> Selection:
    """A run with its sub-agents and side requests, and what else a replay of it asks for."""
    # The file is read afresh, because the run's own reader may be following it in another thread.
    reader = type(_reader_of(run))()
    reader.follow(run.file, lambda more: None)
    in_file = reader.runs()
    current = next((other for other in in_file if other.id == run.id), None)
    if current is None:
        raise invalid("export the run", f"{run.file} no longer holds it", "List the runs again.")
    family = _with_descendants(current, in_file)
    own = _numbers([turn for member in family for turn in member.turns])
    before = _numbers(_leading_up_to(current, in_file))
    turns = [reader.stored(number) for number in sorted(own | before)]
    # A file that is itself an export keeps what led up to its run among its other exchanges.
    inherited = [each for each in reader.other_exchanges() if _asks_for_a_turn(each)]
    if len(family) < len(in_file):
        inherited = reader.chain_before(min(own | before))
    others = [each for each in reader.other_exchanges() if not _asks_for_a_turn(each)]
    needed, left_out = others_of(own | before, in_file, others)
    in_order = heapq.merge(needed, turns, key=lambda each: each.exchange.time_ms or 0)
    earlier = [*inherited, *map(reader.stored, sorted(before))]
    return Selection(family, [*inherited, *in_order], earlier, left_out)


def _asks_for_a_turn(stored: StoredExchange) -> bool:
    return is_turn(stored.exchange.method, stored.exchange.path)


def _numbers(turns: Sequence[Turn]) -> set[int]:
    return {turn.request for turn in turns if turn.request is not None}


def _with_descendants(run: Run, in_file: Sequence[Run]) -> list[Run]:
    """A fork is a conversation of its own, so it does not go with its parent."""
    found = [run]
    # The list grows while it is walked.
    for parent in found:
        children = (other for other in in_file if other.parent == parent.id and not other.is_fork)
        found += [child for child in children if child not in found]
    return found


def _leading_up_to(run: Run, in_file: Sequence[Run]) -> list[Turn]:
    """For a run that rewound another in its file, the turns that an agent goes through first."""
    by_id = {other.id: other for other in in_file if other is not run}
    turns: list[Turn] = []
    while run.is_fork and (parent := by_id.pop(run.parent or "", None)):
        shared = parent.turns[: run.forked_at or 0]
        turns += shared
        calls = {call.id for call in parent.calls if call.turn < len(shared)}
        for child in in_file:
            if child.parent == parent.id and child.parent_call in calls:
                turns += [turn for each in _with_descendants(child, in_file) for turn in each.turns]
        run = parent
    return turns
