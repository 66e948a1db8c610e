"""Keeps a fix: saves the turn that was tried in the project, and writes the probe that holds it."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from shelfscope.analysis.edits.old_sources import run_environment
from shelfscope.analysis.export import export_run
from shelfscope.app import styled
from shelfscope.app.panes.runs.loop.edit_trial import EditTrial
from shelfscope.base.errors import AxError, invalid
from shelfscope.base.text import snake_case
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.config_edits import add_turn_probe
from shelfscope.sources.file_names import CONFIG_FILE, PROBES_FOLDER
from shelfscope.sources.price_settings import config_above
from shelfscope.trials.samples import Judge


class KeptTurn(NamedTuple):
    """A turn that was saved as a probe."""

    file: str
    # The `[[probe]]` block, and the shelfscope.toml that it is for.
    block: str
    config: str
    # False if that file had a probe for this turn already, or if `error` says why not.
    is_added: bool = False
    error: AxError | None = None


def _judge_of(trial: EditTrial) -> Judge:
    """It expects the pick with the edits, and forbids the old calls that the edits stopped."""
    recorded = [call.reaches or call.name for call in trial.run.calls if call.turn == trial.turn]
    old = dict.fromkeys([*recorded, *(name for name, _ in trial.before.picks if name)])
    never = [name for name in old if not any(each.called(name) for each in trial.after.samples)]
    pick = trial.after.picks[0][0]
    return Judge(pick if pick and Judge(pick).passes(trial.after) else None, never)


def why_not_kept(trial: EditTrial) -> str:
    """Why this trial shows no fix that a probe could hold. Empty if it shows one."""
    if trial.is_running:
        return "The trial is still running."
    if trial.error or not (trial.edited and trial.before.decided and trial.after.decided):
        return "The trial did not finish, so it shows no fix. T tries again."
    if trial.is_outdated:
        return "You have edited more since this trial. T tries again."
    if not trial.edited.is_remembered:
        return (
            "This record does not remember its source files, so a probe could not follow your "
            "edits. Record the agent with `shelfscope record`."
        )
    judge = _judge_of(trial)
    if judge.passes(trial.before) or not (judge.expect or judge.never):
        return (
            "Your edits did not clearly change which call is made, so a probe would not catch the "
            "bug. For words, use `show RUN@N --export FILE` and a probe with `says`."
        )
    return ""


def keep_turn(trial: EditTrial, host_env: HostEnvironment) -> KeptTurn:
    """Save the turn as it was recorded, and add its probe to shelfscope.toml. Raises an AxError."""
    folder = run_environment(trial.run, host_env).folder
    config = config_above(folder) or os.path.join(folder, CONFIG_FILE)
    judge = _judge_of(trial)
    about = snake_case(judge.expect or f"never {judge.never[0]}")[:60]
    name = f"{about}-{snake_case(trial.run.id)[:8]}-{trial.turn}.jsonl"
    file = os.path.join(os.path.dirname(config), PROBES_FOLDER, name)
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
    except OSError as error:
        subject = f"{error.filename}: {error.strerror}"
        raise invalid("save the turn", subject, "Make it a folder that you may write in.") from None
    export_run(trial.run, file, folder, trial.turn, stays_in_project=True)
    turn = f"{PROBES_FOLDER}/{name}@0"
    keys = {"turn": turn, "expect": judge.expect, "never": judge.never}
    # A JSON string, or a list of them, is also TOML.
    lines = [f"{k} = {json.dumps(value, ensure_ascii=False)}" for k, value in keys.items() if value]
    block = "\n".join(["[[probe]]", *lines, ""])
    try:
        return KeptTurn(file, block, config, is_added=add_turn_probe(config, turn, block))
    except AxError as error:
        return KeptTurn(file, block, config, error=error)


def kept_rows(kept: KeptTurn) -> Iterator[Text | None]:
    """What was written, and what the user does next."""
    folder, config = os.path.split(kept.config)
    yield styled.line("In ", (folder, "bold"))
    file = os.path.relpath(kept.file, folder)
    yield styled.line("Saved the turn, with its secrets hidden, as ", (file, "bold"))
    yield None
    if kept.error:
        yield styled.error_line(kept.error)
    elif kept.is_added:
        yield styled.line("Added this probe to ", (config, "bold"))
    else:
        yield styled.line((config, "bold"), " already has a probe for it, so this was not added:")
    yield from (None, styled.block(kept.block.rstrip(), styled.ACCENT), None)
    check = ("shelfscope check --try", "bold")
    yield styled.line("Commit both files. ", check, " tests that the fix still holds.")
