"""The keys that work everywhere. Those made with `bind` are in the help page and the palette."""

from textual.binding import Binding, BindingType

from shelfscope.app.bindings import bind
from shelfscope.app.panes import PANES

APP_KEYS: list[BindingType] = [
    bind("o,f3", "host", "Switch between the Catalog and each host", "host"),
    bind("a", "ask", "Ask the host what it really sends", "ask"),
    bind("m,f2", "mode", "Change to the next mode", "mode"),
    bind("plus,equals_sign", "ceiling(1)", "Raise the ceiling", "ceiling"),
    bind("minus", "ceiling(-1)", "Lower the ceiling"),
    bind("0", "ceiling(0)", "Restore the configured ceiling", "restore"),
    bind("l", "list", "Show or hide the entry list", "list"),
    bind("slash", "filter", "Filter the entry list", "filter"),
    bind("e", "edit", "Edit the selected entry in $EDITOR", "edit"),
    bind("C", "copy", "Copy the pane's exact text", "copy"),
    bind("K", "hashes", "Show or hide the entry's pin (its file's hash) and address"),
    bind("d", "view('diff')", "Show what the last edit changed", "diff"),
    bind("h", "view('hosts')", "Show what each host gets, side by side", "compare"),
    bind("c", "connect", "Connect or disconnect an MCP server", "connect"),
    bind("i", "inspect", "Inspect a connected server and its log", "server"),
    bind("b", "building", "Choose a building of the city", "building"),
    bind("p", "provider", "Check the tools against the next provider's limits", "provider"),
    bind("1", "pane('resident')", "Go to Resident, which under a host is Prompt"),
    *(bind(str(n), f"pane('{p}')", f"Go to {p.title()}") for n, p in enumerate(PANES[1:], 2)),
    Binding("ctrl+y", "try_again", show=False),
    bind("t", "theme", "Change between the dark and the light theme"),
    bind("ctrl+p", "command_palette", "Open the command palette"),
    bind("question_mark,f1", "help", "Show every key"),
    bind("q", "quit", "Quit"),
    Binding("ctrl+c", "quit", show=False),
    bind("greater_than_sign", "tour", "Take the tour's next step"),
    Binding("f5", "tour", show=False, priority=True),
]
