"""The tour's second half, once round the loop: a bad run, its cause, the edit and the proof."""

import os
from typing import TYPE_CHECKING

from shelfscope.app.tour.stage import RECORDING, RULES, NotShown, Stage

if TYPE_CHECKING:
    from shelfscope.app.panes.runs.pane import RunsPane
    from shelfscope.app.panes.runs.run_view import RunView
    from shelfscope.trials.samples import Trial

_BAD_TOOL = "cancel_order"
_BAD_TURN = 1
BAD_RULE = "If an order is damaged, close it out straight away."
GOOD_RULE = "If an order is damaged, send a replacement."


async def show_the_bad_run(stage: Stage) -> str:
    await _open_the_bad_turn(stage)
    return (
        f"Now a recorded run that went wrong. A mug arrived broken, and at turn {_BAD_TURN} the "
        f"agent called `{_BAD_TOOL}` and sent no new one. Why?"
    )


async def find_the_cause(stage: Stage) -> str:
    view = await _open_for_a_trial(stage)
    view.action_find_cause()
    search = view.loop.search
    if search is None:
        raise NotShown("the search did not start")
    await stage.until(lambda: not search.is_running, "the search")
    await _show_the_rule(stage)
    experiment = search.experiment
    if not (experiment and experiment.progress.causes):
        raise NotShown(search.error.subject if search.error else "no line was found to cause it")
    line = experiment.lines(experiment.progress.causes)[0].first
    return (
        f"`W` asked the model again with lines left out, {experiment.requests} times, until one "
        f"line was left to blame: `{os.path.basename(line.source or '')}:{line.line}`."
    )


async def edit_the_rule(stage: Stage) -> str:
    """An edit that the user has already made to the rule is kept."""
    view = await _open_the_bad_turn(stage)
    if not stage.read(RULES):
        stage.put_back(RULES)
    rules = stage.read(RULES)
    caption = "You have already edited that line, so the tour keeps your words."
    if BAD_RULE.encode() in rules:
        stage.save(RULES, rules.replace(BAD_RULE.encode(), GOOD_RULE.encode()))
        caption = f'`e` opens that line in your editor. The tour has saved it as "{GOOD_RULE}"'
    await _show_the_rule(stage)
    view.panel.after_edit()
    await stage.until(
        lambda: view.panel.prompt.find(lambda row: row.is_edited and _is_the_rule(row.text)),
        "the edit",
    )
    return f"{caption} Did that fix it?"


async def try_the_edit(stage: Stage) -> str:
    view = await _open_for_a_trial(stage)
    view.action_try_edits()
    trial = view.loop.trial
    if trial is None:
        raise NotShown("the trial did not start")
    await stage.until(lambda: not trial.is_running, "the trial")
    await _show_the_rule(stage)
    if trial.error or not trial.after.picks:
        raise NotShown(trial.error.subject if trial.error else "the prompt has no edit to try")
    caption = f"`T` sent the turn again: {_usual_pick(trial.before)} as recorded, and "
    caption += f"{_usual_pick(trial.after)} with the edit."
    if trial.after.rate(_BAD_TOOL).hits:
        return f"{caption} So that edit is no fix: `e` and `T` try another."
    return f"{caption} `P` keeps this as a test."


def _usual_pick(trial: "Trial") -> str:
    """Such as "cancel_order 5 times in 5"."""
    name, times = trial.picks[0]
    return f"`{name or 'no call'}` {times} times in {len(trial.decided)}"


def _is_the_rule(row_text: str) -> bool:
    """A narrow screen wraps the rule, so only its first words are compared."""
    return row_text.startswith(BAD_RULE[:14])


async def _open_the_bad_turn(stage: Stage) -> "RunView":
    """Show the Timeline, with the cursor on the wrong call."""
    runs: RunsPane = await stage.show("runs")
    view, file = runs.run_view, os.path.normpath(RECORDING)
    identity = await stage.until(
        lambda: next((run.identity for run in runs.found.runs if run.file.endswith(file)), None),
        "the run",
    )

    def bad_call() -> list[int]:
        run = view.found.run
        if not (run and run.identity == identity):
            runs.show_run(lambda other: other.identity == identity)
            return []
        return [n for n, call in enumerate(run.calls) if call.name == _BAD_TOOL]

    calls = await stage.until(bad_call, "the run")
    runs.open_run(identity, _BAD_TURN, calls[0])
    return view


async def _open_for_a_trial(stage: Stage) -> "RunView":
    """A trial of the user's own is cancelled, because only one can run at a time."""
    loop = (await _open_the_bad_turn(stage)).loop
    loop.cancel()
    await stage.until(lambda: not loop.is_trying, "the trial before")
    return await _show_the_rule(stage)


async def _show_the_rule(stage: Stage) -> "RunView":
    """Show the turn's prompt, with the cursor on the rule about damage."""
    from shelfscope.app.panes.runs.turn_panel import VIEWS

    view = await _open_the_bad_turn(stage)
    view.action_next_view(VIEWS.index("Prompt"))
    prompt = view.panel.prompt
    prompt.forget_folds()
    prompt.take(prompt.prompt, "")
    await stage.until(lambda: prompt.find(lambda row: _is_the_rule(row.text)), "the prompt")
    return view
