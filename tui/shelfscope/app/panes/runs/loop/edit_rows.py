"""How a trial of the user's edits is drawn: the answers before and after, and the edits."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from shelfscope.analysis.changes.word_diff import word_diff
from shelfscope.analysis.edits.edited_turn import EditedTurn
from shelfscope.app import styled
from shelfscope.app.panes.runs.loop.edit_trial import REQUESTS, EditTrial
from shelfscope.app.panes.runs.loop.keeping import why_not_kept
from shelfscope.app.panes.runs.loop.trial_panel import PanelContent
from shelfscope.app.rows import Row, diff_rows
from shelfscope.base.text import clip, count
from shelfscope.prompts.prices import dollars
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.samples import Trial
from shelfscope.trials.variants.difference import hunks_between

_LONGEST_ANSWER = 140
_LONGEST_EDIT = 140
INTERVAL_NOTE = "In brackets: where the true rate lies, with 95% confidence."


def trial_content(trial: EditTrial, shown: Callable[[str], str]) -> PanelContent:
    """What the panel shows now. `shown` shortens a file's path."""
    edits = trial.edited.edits if trial.edited else []
    applied = sum(edit.applied for edit in edits)
    keys = ["ctrl+t cancels"] if trial.is_running else ["T tries again", "F forks", "Esc closes"]
    if not why_not_kept(trial):
        keys.insert(1, "P keeps it")
    if applied:
        keys.insert(0, "d shows the change")
    content = PanelContent(_title(trial), " · ".join(keys), below=[*_notes(trial, shown)])
    if not trial.has_samples:
        return content
    heading = "with your edit" if applied == 1 else f"with your {applied} edits"
    if applied < len(edits):
        heading = f"with {applied} of your {len(edits)} edits"
    return content._replace(
        left=[*_side("as recorded", trial.before, trial.is_running)],
        right=[*_side(heading, trial.after, trial.is_running)],
    )


def _title(trial: EditTrial) -> str:
    words = [f"Try turn {trial.turn} again"]
    if trial.is_scripted:
        words += ["scripted model, not a real one", "no cost"]
    elif trial.has_samples or any(trial.budget.tokens):
        words.append(cost_text(trial.budget))
        words.append(trial.after.model.partition(":")[2])
    if trial.is_running:
        words.insert(1, f"{len(trial.before.samples) + len(trial.after.samples)} of {REQUESTS}")
    return styled.line(" · ".join(words)).plain


def cost_text(budget: Budget) -> str:
    """What has been spent so far."""
    if budget.cost is None:
        return "cost unknown"
    if budget.uncounted:
        return f"at most {dollars(budget.cost)}"
    return f"{dollars(budget.cost)} at list prices"


def _side(heading: str, trial: Trial, is_running: bool) -> Iterator[Text]:
    """Each pick with its rate, and the commonest answer. No colour says which pick is right."""
    yield styled.heading(heading)
    if not trial.samples:
        yield styled.muted("waiting" if is_running else "not sent")
    for name, _ in trial.picks:
        yield styled.line((name or "(no call)", "bold"), f" {trial.rate(name)}")
        if trial.misfits(name):
            yield styled.line((trial.fit_text(name), "yellow"))
    for why, times in trial.undecided:
        yield styled.muted(f"{times} undecided: {why}")
    for answer, _ in Counter(sample.answer for sample in trial.decided).most_common(1):
        yield styled.block(clip(answer, _LONGEST_ANSWER), styled.MUTED)


def _notes(trial: EditTrial, shown: Callable[[str], str]) -> Iterator[Row | Text]:
    if trial.is_outdated:
        yield styled.line(("You have edited more since this trial. T tries again.", "yellow"))
    if trial.error:
        yield styled.error_line(trial.error)
    if trial.edited is None:
        if trial.is_running:
            yield styled.muted("Reading your edits…")
        return
    yield from _first_change(trial.edited)
    yield from _unapplied_rows(trial.edited, shown)
    if trial.removed_tools:
        names = ", ".join(trial.removed_tools)
        yield styled.muted(f"Left out, because the provider itself would run them: {names}.")
    if trial.edited.caveats:
        yield styled.muted(trial.edited.caveats)
    if trial.is_running:
        yield styled.muted(trial.notice or "Waiting for the first answer…")
    elif trial.has_samples:
        yield styled.muted(INTERVAL_NOTE)


def _first_change(edited: EditedTurn) -> Iterator[Row]:
    """The first text that the edits put in or take out. The prompt above shows only the old."""
    hunks = list(hunks_between(edited.recorded, edited.body))
    if not hunks:
        return
    new, old = " ".join(hunks[0].new).strip(), " ".join(hunks[0].old).strip()
    text = styled.line((clip(new or old, _LONGEST_EDIT) or "a blank line", "yellow"))
    if others := len(hunks) - 1:
        text += styled.muted(f"  and {count(others, 'other change')}")
    yield Row(text, lead=styled.muted("now reads " if new else "removed "))


def _unapplied_rows(edited: EditedTurn, shown: Callable[[str], str]) -> Iterator[Row | Text]:
    unapplied = [edit for edit in edited.edits if not edit.applied]
    for edit in unapplied:
        text = styled.line((f"{shown(edit.file)}:{edit.line}", "bold"), f": {edit.reason}")
        yield Row(text, lead=styled.line(("not applied ", "yellow")))
    if unapplied:
        yield styled.muted("F forks the run, which starts the real agent with every edit.")


def request_diff_rows(
    edited: EditedTurn, shown: Callable[[str], str]
) -> Iterator[Row | Text | None]:
    """The edits, and each line of the request that they change, under its JSON pointer."""
    for edit in edited.edits:
        if edit.applied:
            lead = styled.line(("applied     ", "green"))
            yield Row(styled.line((f"{shown(edit.file)}:{edit.line}", "bold")), lead=lead)
    yield from _unapplied_rows(edited, shown)
    if edited.caveats:
        yield styled.muted(edited.caveats)
    pointer = None
    for hunk in hunks_between(edited.recorded, edited.body):
        if hunk.pointer != pointer:
            pointer = hunk.pointer
            yield from (None, styled.heading(f"In the request, at {pointer}"))
        old, new = _joined(hunk.old), _joined(hunk.new)
        if all(line.endswith("\r") for line in (*hunk.old, *hunk.new)):
            # A line's ending is worth showing only where it changed.
            old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        yield from diff_rows(word_diff(old, new))


def _joined(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
