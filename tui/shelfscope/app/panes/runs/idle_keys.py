"""Why a key of an open run does not apply now, and what to do instead."""

from shelfscope.app.panes.runs.turn_panel import TurnPanel
from shelfscope.runs.model import STORE, Run

# The actions that need a turn's prompt, and what each would do with it.
_NEED_A_TURN = {
    "find_cause": "search for a cause",
    "source": "edit",
    "try_edits": "try again",
    "keep_turn": "save as a probe",
    "fork": "fork at",
    "own_files": "look for your files in",
}
_NEED_THE_STORE = {
    "delete": "X deletes a run that was made in the Console. This one is in a file: {file}",
    "resume": "r resumes a run that was made in the Console. To go on with this one, F forks it.",
}


def why_not_in_run(action: str, run: Run, panel: TurnPanel) -> str:
    """Why the action does not apply to the run or to the view. Empty if it does."""
    if action in _NEED_A_TURN and not run.turns:
        to_do = _NEED_A_TURN[action]
        return f"This record holds calls but no prompt, so there is no turn to {to_do}."
    if action == "find_cause" and not any(call.turn == panel.turn for call in run.calls):
        return (
            f"W explains a call, and turn {panel.turn} made none. ← and → choose another turn. "
            f"To explain words, run `shelfscope try --again {run.id[:8]}@{panel.turn} --find-cause "
            "--says REGEX`."
        )
    if action in _NEED_THE_STORE and run.source != STORE:
        return _NEED_THE_STORE[action].format(file=run.file)
    if action == "source" and panel.view != "Prompt":
        return "e edits a line of the prompt. Press v until the Prompt view is shown."
    if action == "send" and not (panel.view == "Timeline" and panel.timeline.call):
        return "s puts a call into the Console. Move to a call in the Timeline first."
    if action == "fold" and panel.view == "Changes":
        return "Changes has nothing to fold. z folds the Timeline and the Prompt view."
    if action in ("html", "verdict") and panel.found.report is None:
        return "The run is still being read. Try again in a moment."
    return ""
