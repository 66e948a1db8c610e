"""The questions before a server is started or stopped."""

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.live_app import LiveApp
from shelfscope.app.rows import Row
from shelfscope.app.screens.choice import Choice
from shelfscope.app.widgets.entry_detail import launch_rows
from shelfscope.sources.plan import ServerSpec


def choose_server(app: LiveApp) -> None:
    """Ask which, if there are several."""
    snapshot = app.state.snapshot
    specs = list(snapshot.plan.servers.values()) if snapshot else []

    def chosen(at: int | None) -> None:
        if at is not None:
            offer_server(app, specs[at])

    if not specs:
        app.notify("No servers: declare one with [[mcp]] in shelfscope.toml, or in .mcp.json.")
    elif len(specs) == 1:
        offer_server(app, specs[0])
    else:
        options = [f"{spec.label}  ({app.connections.state(spec.label)})" for spec in specs]
        app.push_screen(Choice("Which server?", options), chosen)


def offer_server(app: LiveApp, spec: ServerSpec) -> None:
    """Nothing starts until the user has seen what it is."""

    def chosen(answer: int | None) -> None:
        if answer == 0:
            app.connect(spec)
        elif answer == 1:
            app.disconnect(spec.label)

    what = "This starts the program below, as you."
    if spec.url:
        what = "This contacts the address below."
    body: list[Row | Text] = [styled.line(what), *launch_rows(spec)]
    if spec.label in app.connections.servers:
        title = f"{spec.label}: {app.connections.state(spec.label)}"
        app.push_screen(Choice(title, ["Connect again", "Disconnect"], body), chosen)
    else:
        app.push_screen(Choice.yes_or_no(f"Connect {spec.label}?", body, "Connect"), chosen)


def inspect_server(app: LiveApp, spec: ServerSpec | None) -> None:
    """The page of `spec`, or of the one connected server, or of the one that the user picks."""
    from shelfscope.app.screens.server_page import ServerPage

    labels = list(app.connections.servers)
    if spec and spec.label in labels:
        labels = [spec.label]

    def chosen(at: int | None) -> None:
        if at is not None:
            app.push_screen(ServerPage(app.connections, labels[at]))

    if not labels:
        app.notify("No server is connected. c connects one.")
    elif len(labels) == 1:
        chosen(0)
    else:
        app.push_screen(Choice("Which server?", labels), chosen)
