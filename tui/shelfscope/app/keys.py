"""The keys that work everywhere. One with a tooltip is in the help page and the palette."""

from textual.binding import Binding, BindingType

from shelfscope.app.bindings import bind
from shelfscope.app.panes import PANES

MOVE_FOCUS = ("pane", "filter")


def _key(keys: str, action: str, tooltip: str, hint: str = "") -> Binding:
    # A key that moves the focus is handled before the next is routed, or fast typing goes astray.
    return bind(keys, action, tooltip, hint, priority=action.startswith(MOVE_FOCUS))


APP_KEYS: list[BindingType] = [
    _key("o,f3", "host", "Switch between the Catalog and each host", "host"),
    _key("a", "ask", "Ask the host what it really sends", "ask"),
    _key("m,f2", "mode", "Change to the next mode", "mode"),
    _key("plus,equals_sign", "ceiling(1)", "Raise the ceiling", "ceiling"),
    _key("minus", "ceiling(-1)", "Lower the ceiling"),
    _key("0", "ceiling(0)", "Restore the configured ceiling", "restore"),
    _key("l", "list", "Fold or unfold the Catalog list", "list"),
    _key("slash", "filter", "Filter the Catalog list", "filter"),
    _key("e", "edit", "Edit the selected entry in $EDITOR", "edit"),
    _key("C", "copy", "Copy the pane's exact text", "copy"),
    _key("K", "hashes", "Show or fold the entry's pin (its file's hash) and address"),
    _key("d", "view('diff')", "Show what the last edit changed", "diff"),
    _key("h", "view('hosts')", "Show the skills under each host, side by side", "compare"),
    _key("c", "connect", "Connect or disconnect an MCP server", "connect"),
    _key("i", "inspect", "Show all that a connected server offers, and its log", "server"),
    _key("b", "building", "Choose a building of the city", "building"),
    _key("p", "provider", "Hold the tools against the next provider's limits", "provider"),
    *(_key(str(n), f"pane('{name}')", f"Go to {name.title()}") for n, name in enumerate(PANES, 1)),
    _key("t", "theme", "Change between the dark and the light theme"),
    _key("ctrl+p", "command_palette", "Open the command palette"),
    _key("question_mark,f1", "help", "Show every key"),
    _key("q", "quit", "Quit"),
    Binding("ctrl+c", "quit", show=False),
]
