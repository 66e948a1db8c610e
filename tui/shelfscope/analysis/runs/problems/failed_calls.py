"""The verdict's line for a run in which many calls failed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shelfscope.analysis.runs.evidence import VerdictLine
from shelfscope.analysis.runs.problems.loop_lines import NamedLoop
from shelfscope.base.text import clip, count
from shelfscope.runs.model import Call, Run

# Failures are many if there are so many of them, and they are this share of the answered calls.
_FEWEST = 3
_SMALLEST_SHARE = 1 / 3
_TOOLS_NAMED = 3


def failed_text(calls: Sequence[Call]) -> str:
    """Such as "5 of 6 calls failed". It is empty if none did."""
    failed = sum(call.failed for call in calls)
    return f"{failed:,} of {count(len(calls), 'call')} failed" if failed else ""


def verdict_lines(run: Run, loops: Sequence[NamedLoop]) -> Iterator[VerdictLine]:
    """One line, unless all the failures are in one of `loops`, whose line tells of them."""
    failed = [call for call in run.calls if call.failed]
    answered = sum(call.answered for call in run.calls)
    if len(failed) < max(_FEWEST, _SMALLEST_SHARE * answered):
        return
    if any(sum(call.failed for call in loop.calls) == len(failed) for loop in loops):
        return
    tools = Counter(call.name for call in failed)
    names = [
        clip(name, 40) + (f" ×{times:,}" if times > 1 else "")
        for name, times in tools.most_common(_TOOLS_NAMED)
    ]
    if len(tools) > _TOOLS_NAMED:
        names.append(f"and {len(tools) - _TOOLS_NAMED:,} more")
    text = f"{failed_text(run.calls)}: {', '.join(names)}"
    advice = "Read the first error, which may have caused the others."
    first = failed[0]
    yield VerdictLine("error", text, max(first.turn, 0), 0, None, advice, run.index_of(first))
