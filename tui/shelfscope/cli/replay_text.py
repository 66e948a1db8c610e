"""The words for a replay that did not go as it was recorded."""

import difflib
from collections.abc import Iterator

from shelfscope.base.text import clip, count
from shelfscope.proxy.addons.replay import Mismatch, Replay
from shelfscope.proxy.matching import Difference
from shelfscope.runs.model import Run

_MOST_LINES = 60
_LONGEST_LINE = 2000


def failure_text(replay: Replay, wanted: Run) -> str:
    """Why the replay of `wanted` failed, or an empty string if it passed.

    Stopping early is a failure too. Only the turns of `wanted` count for that, because a side
    request, such as for a title, may or may not be sent in time.
    """
    if replay.mismatch:
        return _mismatch_text(replay.mismatch)
    for turn in replay.unasked():
        if turn.run == wanted.id:
            turns = count(len(wanted.turns), "turn")
            return f"The agent never sent turn {turn.number} of the recording's {turns}."
    return ""


def _mismatch_text(mismatch: Mismatch) -> str:
    turn = mismatch.nearest
    if turn is None:
        return "The agent sent a request after the recording's last."
    lines = [line for difference in mismatch.differences for line in _diff_lines(difference)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES:,} more lines"]
    heading = f"A request differs from turn {turn.number} of {turn.run[:8]} (- recorded, + now):"
    return "\n".join([heading, *lines, "If only a clock or an id differs, add --mask REGEX."])


def _diff_lines(difference: Difference) -> Iterator[str]:
    """The changed lines of one value, with a line of context, each after the value's pointer."""
    diff = difflib.unified_diff(difference.old_lines, difference.new_lines, n=1, lineterm="")
    # The first two lines would name the files.
    for line in list(diff)[2:]:
        if not line.startswith("@@"):
            yield clip(f"{line[0]}{difference.pointer}: {line[1:]}", _LONGEST_LINE)
