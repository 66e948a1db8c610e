"""Forks a run from the app: shows what would run, asks, and gives the terminal to `record`.

A recording may come from anyone, so its command is shown whole first, and no shell ever reads it.
"""

import contextlib
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.app import App, SuspendNotSupported

from shelfscope.analysis.runs import timeline
from shelfscope.app import styled
from shelfscope.app.demo_model import serving_the_support_model
from shelfscope.app.rows import Row, field
from shelfscope.app.screens.choice import Choice
from shelfscope.app.signals import leaving_keys_to_a_child
from shelfscope.base.text import clip, count
from shelfscope.runs.model import EventKind, Run
from shelfscope.runs.summary import Summary

# A longer command would not be wholly in view in the question, on a small screen.
_LONGEST_COMMAND = 400
_LONGEST_CALL = 200


class Fork(NamedTuple):
    """What `record --fork` would be given. `name` is how it finds the run."""

    run: Run
    turn: int
    name: str
    folder: str
    command: Sequence[str]
    # In the demo, the folder that gets the new recording. A script then answers.
    demo_runs: str | None = None

    def arguments(self, *options: str) -> list[str]:
        return ["record", "--fork", f"{self.name}@{self.turn}", *options, "--", *self.command]

    def why_not_to_run(self) -> str:
        """Why the user must type the command themselves. Empty if the app may offer to run it."""
        if not self.command:
            return "The record does not hold the agent's whole command."
        if not os.path.isdir(self.folder):
            return "The folder that the agent ran in is not on this machine."
        text = shlex.join([*self.command, self.folder])
        if not text.isprintable() or cell_len(text) > _LONGEST_COMMAND:
            return "The agent's command is too long or too odd to show whole."
        return ""


def name_for_record(run: Run, listed: Sequence[Summary]) -> str:
    """The run's file, which `record` finds wherever it is. If it holds other runs, the id."""
    in_file = {each.id: each for each in listed if each.file == run.file}
    top_level = [each.id for each in in_file.values() if each.parent not in in_file]
    return run.file if top_level == [run.id] else run.id


def fork_question(fork: Fork) -> Choice:
    """The question to ask before a fork. Enter alone cancels it."""
    title = f"Fork the run at turn {fork.turn}?"
    return Choice.yes_or_no(title, _question_rows(fork), "Run it", is_yes_default=False)


def _question_rows(fork: Fork) -> Iterator[Row | Text]:
    yield field("runs", styled.line((shlex.join(fork.command), "bold")))
    yield field("in", styled.line(fork.folder))
    if fork.demo_runs:
        model = "a scripted model answers, not a real one."
    else:
        model = "a real model answers, at your cost and with no cap."
    yield field("model", f"From turn {fork.turn} {model}")
    calls = [e for e in fork.run.events if e.kind is EventKind.CALL and e.turn < fork.turn]
    if calls:
        yield field("again", f"The agent will really make {count(len(calls), 'earlier call')}:")
    else:
        yield field("again", "No call comes before this turn.")
    for call in calls:
        yield field("", styled.line(clip(timeline.step_text(fork.run, call), _LONGEST_CALL)))
    yield field("through", styled.muted(shlex.join(["shelfscope", *fork.arguments("--yes")])))


def run_fork(app: App[Any], fork: Fork) -> int:
    """Suspend the app while the agent runs, and give the exit status. Raises an OSError."""
    with leaving_keys_to_a_child(), contextlib.ExitStack() as stack:
        has_terminal = False
        with contextlib.suppress(SuspendNotSupported):
            stack.enter_context(app.suspend())
            has_terminal = True
        try:
            status = _record_in_demo(fork, fork.demo_runs) if fork.demo_runs else _record(fork)
        except OSError as error:
            failure = error
        else:
            if has_terminal:
                _wait_for_enter()
            return status
    # Textual resumes the app only if no error passes through `suspend`.
    raise failure


def _record(fork: Fork, *options: str, variables: Mapping[str, str] = os.environ) -> int:
    # With -P, a folder named shelfscope in the run's own folder is not imported.
    program = [sys.executable, "-P", "-m", "shelfscope", *fork.arguments("--yes", *options)]
    return subprocess.run(program, cwd=fork.folder, env=variables, check=False).returncode


def _record_in_demo(fork: Fork, runs_folder: str) -> int:
    """The agent gets none of the user's keys, and whatever is written is in the demo's copy."""
    home = os.path.join(os.path.dirname(runs_folder), ".home")
    out = Path(runs_folder, f"fork-{os.urandom(4).hex()}.jsonl")
    variables = {name: os.environ[name] for name in ("SYSTEMROOT", "TERM") if name in os.environ}
    variables |= {"HOME": home, "XDG_STATE_HOME": home, "XDG_CACHE_HOME": home}
    variables |= {"PATH": os.path.dirname(sys.executable), "ANTHROPIC_API_KEY": "placeholder"}
    print("In the demo, a scripted model answers, and nothing is paid.", flush=True)
    with serving_the_support_model() as address:
        variables["ANTHROPIC_BASE_URL"] = address
        status = _record(fork, "--out", str(out), variables=variables)
    if out.exists():
        # `record` cannot know that its provider was a script.
        recorded = out.read_bytes()
        out.write_bytes(recorded.replace(b'"answered_by":"provider"', b'"answered_by":"scripted"'))
    return status


def _wait_for_enter() -> None:
    """The app would cover the agent's last words at once."""
    with contextlib.suppress(EOFError, OSError):
        input("\nPress Enter to go back to shelfscope. ")
