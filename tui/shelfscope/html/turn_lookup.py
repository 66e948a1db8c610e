"""Gives a line of a run's file as a turn, because the reader of a page does not have that file."""

import re

from shelfscope.base.findings import Finding
from shelfscope.runs.model import Run

# Only our own phrases are matched, because a message may quote any text.
_MENTION = re.compile(r"\b(first|microcompact|compaction|was used|was resumed) at line (\d{1,9})\b")


def _turn_at(run: Run, line: int, message: str) -> int:
    """The turn at a line, or else the last one before it. `message` says what is there."""
    at_line = [n for n, turn in enumerate(run.turns) if turn.line == line]
    # A trace may have all its turns on one line.
    named = [int(number) for number in re.findall(r"\bturns? (\d{1,9})", message)]
    candidates = [
        *(n for n in named if n in at_line),
        *(call.turn for call in run.calls if call.line == line and call.name in message),
        *at_line,
        *(event.turn for event in run.events if event.line == line),
        max((n for n, turn in enumerate(run.turns) if turn.line < line), default=0),
    ]
    return max(candidates[0], 0)


def turn_of(finding: Finding, run: Run) -> int:
    """The turn that a finding in the run's own file is about. For a series, that is the first."""
    first = re.search(r"\bfirst at line (\d{1,9})$", finding.message)
    return _turn_at(run, int(first[1]) if first else finding.line, finding.message)


def with_turns_for_lines(message: str, run: Run) -> str:
    """The message, with words such as "first at turn 10" in place of "first at line 15"."""
    if not run.turns:
        return message
    return _MENTION.sub(
        lambda found: f"{found[1]} at turn {_turn_at(run, int(found[2]), message)}", message
    )
