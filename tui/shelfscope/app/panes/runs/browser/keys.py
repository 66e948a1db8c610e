"""The keys of the table of runs. The footer shows as many as fit, in this order."""

from textual.binding import Binding, BindingType

from shelfscope.app.bindings import bind

BROWSER_KEYS: list[BindingType] = [
    bind("enter", "open", "Open the run or the hit, or list the group's runs", "open"),
    bind("escape", "back", "Clear the filter, or leave the group or the hits", "back"),
    bind("slash", "filter", "Filter the table as you type", "filter"),
    bind("f", "search", "Find text in all runs", "find"),
    bind("G", "group", "Group the runs, as by day, tool, failure or prompt version", "group"),
    bind("S", "sort", "Sort the table by the next column", "sort"),
    bind("I", "reverse", "Invert the order of the table"),
    bind("x", "problems", "List only the runs with problems, or all again", "problems"),
    bind("w", "widen", "List the runs of all folders, or of this one", "folders"),
    bind("z", "fold", "Unfold or fold sub-agents, warm-ups, forks and trials", "fold"),
    # These reach the table while the filter has the focus.
    Binding("up", "move(-1)", show=False),
    Binding("down", "move(1)", show=False),
]

# What `G` offers, and the question that each grouping answers.
GROUPING_HELP = {
    "none": "one row for each run",
    "day": "What did each day cost?",
    "week": "What did each week cost?",
    "project": "In which folder does the money go?",
    "agent": "Which agent costs most?",
    "model": "Which model costs most?",
    "tool": "Which tool is called most, and which fails?",
    "skill": "Which skills are used?",
    "failure": "What goes wrong most often?",
    "prompt": "Did my change to the prompt help?",
}
