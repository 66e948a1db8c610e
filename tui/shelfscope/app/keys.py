"""The app's own keys, and when each applies.

Those made with `bind` are in the help page and the palette.
"""

from textual.binding import Binding, BindingType

from shelfscope.app.bindings import bind
from shelfscope.app.panes import PANES
from shelfscope.app.state import State

APP_KEYS: list[BindingType] = [
    bind("o,f3", "host", "Switch between the Catalog and each host", "host"),
    bind("a", "ask", "Ask the host what it really sends", "ask"),
    bind("m,f2", "mode", "Change to the next mode, which decides the tools sent in full", "mode"),
    bind("plus,equals_sign", "ceiling(1)", "Raise the Catalog's size limit", "size limit"),
    bind("minus", "ceiling(-1)", "Lower the Catalog's size limit"),
    bind("0", "ceiling(0)", "Restore the configured size limit", "restore"),
    bind("l", "list", "Show or hide the entry list", "list"),
    bind("slash", "filter", "Filter the entry list", "filter"),
    bind("e", "edit", "Edit the selected entry in $EDITOR", "edit"),
    bind("C", "copy", "Copy the pane's exact text", "copy"),
    bind("K", "hashes", "Show or hide the skill's file hash and address"),
    bind("d", "diff", "Show what the last edit changed", "diff"),
    bind("c", "connect", "Connect or disconnect an MCP server", "connect"),
    bind("i", "inspect", "Inspect a connected server and its log", "inspect"),
    bind("b", "building", "Choose a building of the city", "building"),
    bind("p", "provider", "Choose the next provider, for its tool format and limits", "provider"),
    bind("1", "pane('resident')", "Go to Resident, which under a host is Prompt"),
    *(bind(str(n), f"pane('{p}')", f"Go to {p.title()}") for n, p in enumerate(PANES[1:], 2)),
    Binding("ctrl+y", "try_again", show=False),
    bind("t", "theme", "Change between the dark and the light theme"),
    bind("ctrl+p", "command_palette", "Open the command palette"),
    bind("question_mark,f1", "help", "Show every key, and what the words mean"),
    bind("q", "quit", "Quit"),
    Binding("ctrl+c", "quit", show=False),
    bind("greater_than_sign", "tour", "Take the tour's next step", priority=True),
    Binding("f5", "tour", show=False, priority=True),
]


def why_not_in_state(action: str, parameters: tuple[object, ...], state: State) -> str:
    """Why one of these keys does not apply to the chosen host or these files, if it does not."""
    plan = state.snapshot.plan if state.snapshot else None
    if action == "ask" and not state.host:
        return "a asks a host, such as Claude Code, what it sends. Press o to choose one."
    if action in ("mode", "ceiling", "provider") and state.host:
        setting = "size limit" if action == "ceiling" else action
        return f"Only the Catalog has a {setting} to change. Press o until it is chosen."
    if action in ("mode", "ceiling", "building", "connect") and plan is None:
        return "That key works once the files have been read."
    if action == "mode" and plan and len(plan.modes) == 1:
        return "There is only one mode. Add another as [mode.NAME] in shelfscope.toml."
    if (action, parameters) == ("ceiling", (0,)) and state.options.ceiling is None:
        return "The size limit is already the configured one. + and - change it."
    if action == "building" and plan and not plan.building:
        return "b chooses a building of a city, which has a .sprawling folder. This has none."
    if action == "connect" and plan and not plan.servers:
        return "No servers: declare one with [[mcp]] in shelfscope.toml, or in .mcp.json."
    if action == "hashes" and not (state.selected and state.selected.hash):
        return "K shows the file hash of a skill in the Catalog. Select one in the list."
    return ""
