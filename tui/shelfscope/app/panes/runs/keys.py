"""The keys of the Runs pane. The footer shows as many as fit, in this order."""

from textual.binding import Binding, BindingType

from shelfscope.app.bindings import bind

# The pane's own. The table's other keys are RunBrowser's.
PANE_KEYS: list[BindingType] = [
    bind("ctrl+t", "cancel", "Cancel the trial that is running", "cancel"),
    bind("space", "mark", "Mark a run in the table, to compare the next that you open", "mark"),
    bind("D", "unread", "Show the files of runs that could not be read", "unread"),
    bind("u", "usage", "Show what the runs used, and what was only paid for", "usage"),
]

# Those of one open run.
RUN_KEYS: list[Binding] = [
    bind("escape", "back", "Close the search or the trial, or else leave the run", "back"),
    bind("v", "next_view", "Show the next view: Timeline, Prompt or Changes", "view"),
    bind("right,right_square_bracket", "turn(1)", "Go to the next turn", "turn", key_display="←→"),
    bind("left,left_square_bracket", "turn(-1)", "Go to the turn before"),
    bind(
        "W", "find_cause", "Find the line of the prompt that made the model make this call", "why"
    ),
    bind("e", "source", "Edit the file and line that the prompt's line came from", "edit"),
    bind("T", "try_edits", "Try this turn again, with your edits to its source files", "try"),
    bind("P", "keep_turn", "After T, save this turn in the project and copy its probe", "probe"),
    bind("y", "own_files", "Show only your own files in the prompt, or all of it", "your files"),
    bind("g", "verdict", "Show the whole verdict; Enter jumps to a line's turn", "verdict"),
    bind("n", "problem", "Go to the next problem in the run", "problem"),
    bind("F", "fork", "Fork the run: start its agent again, and go live at this turn", "fork"),
    bind("R", "related", "Open a fork or a sub-agent of this run, or its parent", "related"),
    bind("d", "request_diff", "Show what your edits change in this turn's request"),
    bind("f", "search", "Find text in the view; in the Timeline, also by tool:NAME", "find"),
    bind("slash", "search", "Filter the rows of the view"),
    bind("E", "export", "Export the run as a scrubbed recording, for a colleague", "export"),
    bind("H", "html", "Write the run as one HTML page, for a reviewer", "html"),
    bind("space", "mark", "Mark this turn for Changes, or clear the mark", "mark"),
    bind("D", "details", "Show the run's findings, totals and file", "details"),
    bind("x", "problems", "Show only the problems"),
    bind("z", "fold", "Fold or unfold every turn or section"),
    bind("s", "send", "Put the selected call into the console"),
    bind("r", "resume", "Resume the stored run in the console", "resume"),
    bind("delete,X", "delete", "Delete the stored run"),
]
