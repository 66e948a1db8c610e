"""The text of `try --again`: how the request was changed, and what the model answered."""

from collections.abc import Iterator, Sequence

from shelfscope.base.text import clip, count
from shelfscope.cli.trials.running import picks_table
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.variants.changing import Change
from shelfscope.trials.variants.difference import ChangedLine

_MOST_LINES, _MOST_CHARACTERS = 40, 400


def change_text(change: Change, host_env: HostEnvironment) -> str:
    """A short diff of the request, in which each line has its file and line."""
    rows = [(f"tool:{name}", "- its whole definition") for name in change.tools]
    for line in change.lines:
        sign = "+" if line.is_added else "-"
        rows.append(
            (_place(line, host_env), f"{sign} {clip(line.text, _MOST_CHARACTERS)}".rstrip())
        )
    shown = rows[:_MOST_LINES]
    width = max((len(place) for place, _ in shown), default=0)
    text = "".join(f"{place:<{width}} │ {row}\n" for place, row in shown)
    if len(rows) > len(shown):
        text += f"… and {count(len(rows) - len(shown), 'more line')}\n"
    return f"The change to the request\n{text}\n"


def _place(line: ChangedLine, host_env: HostEnvironment) -> str:
    if not line.source:
        return line.pointer
    number = f":{line.line}" if line.line else ""
    return f"{line.relation} {host_env.shown(line.source)}{number}".lstrip()


def answers_text(recorded: str, trials: Sequence[tuple[str, Trial]]) -> str:
    """The recorded answer, and then those of each labelled trial. Equal answers are shown once."""
    rows = [("recorded", recorded or "(the record holds no answer)")]
    for label, trial in trials:
        answers = [sample.answer for sample in trial.samples]
        rows += [(f"{label} {answers.count(a)}/{len(answers)}", a) for a in dict.fromkeys(answers)]
    width = max(9, *(len(label) for label, _ in rows))
    lines = (
        f"{'' if n else label:<{width}} │ {line}\n"
        for label, answer in rows
        for n, line in enumerate(answer.split("\n"))
    )
    return "".join(lines) + "\n"


def rates_text(before: Trial, after: Trial, judge: Judge) -> Iterator[str]:
    """A table of picks for each request that has samples, with how it was judged."""
    if before.samples:
        yield f"Before, as recorded: {picks_table(before)}"
        yield from (
            f"Before, {words} in {rate} samples.\n" for words, rate, _ in judge.rates(before)
        )
        yield "\n"
    yield f"After the change: {picks_table(after)}"
