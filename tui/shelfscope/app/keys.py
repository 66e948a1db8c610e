"""The keys that work everywhere. One with a tooltip is in the help page and the palette."""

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
    bind("l", "list", "Fold or unfold the Catalog list", "list"),
    bind("slash", "filter", "Filter the Catalog list", "filter"),
    bind("e", "edit", "Edit the selected entry in $EDITOR", "edit"),
    bind("C", "copy", "Copy the pane's exact text", "copy"),
    bind("K", "hashes", "Show or fold the entry's pin (its file's hash) and address"),
    bind("d", "view('diff')", "Show what the last edit changed", "diff"),
    bind("h", "view('hosts')", "Show the skills under each host, side by side", "compare"),
    bind("c", "connect", "Connect or disconnect an MCP server", "connect"),
    bind("i", "inspect", "Show all that a connected server offers, and its log", "server"),
    bind("b", "building", "Choose a building of the city", "building"),
    bind("p", "provider", "Hold the tools against the next provider's limits", "provider"),
    *(bind(str(n), f"pane('{name}')", f"Go to {name.title()}") for n, name in enumerate(PANES, 1)),
    bind("t", "theme", "Change between the dark and the light theme"),
    bind("ctrl+p", "command_palette", "Open the command palette"),
    bind("question_mark,f1", "help", "Show every key"),
    bind("q", "quit", "Quit"),
    Binding("ctrl+c", "quit", show=False),
]
