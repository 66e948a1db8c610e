"""The app's actions that leave the screen or ask a question: the editor, servers and buildings."""

import contextlib
import os
import subprocess
from typing import Any

from rich.text import Text
from textual.app import App, SuspendNotSupported

from shelfscope.app import look
from shelfscope.app.desk import Desk
from shelfscope.app.detail import launch_rows
from shelfscope.app.dialogs import Choice
from shelfscope.app.editor import editor_command
from shelfscope.app.lines import Row
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import BUILT_IN


def edit(app: App[Any], file: str, line: int) -> None:
    if file == BUILT_IN or os.path.isdir(file):
        app.notify("There is no file to edit: it is built in, or a folder.", severity="warning")
        return
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(SuspendNotSupported):
            stack.enter_context(app.suspend())
        try:
            subprocess.run(editor_command(file, line), check=False)
        except (OSError, ValueError) as error:
            app.notify(f"The editor did not start ({error}). Set $EDITOR.", severity="error")


def choose_server(app: App[Any], desk: Desk) -> None:
    specs = list(desk.snapshot.plan.servers.values()) if desk.snapshot else []
    if not specs:
        app.notify("No servers: declare one with [[mcp]] in shelfscope.toml, or in .mcp.json.")
    elif len(specs) == 1:
        offer_server(app, desk, specs[0])
    else:
        options = [f"{spec.label}  ({desk.connections.state(spec.label)})" for spec in specs]
        app.push_screen(
            Choice("Which server?", options),
            lambda n: None if n is None else offer_server(app, desk, specs[n]),
        )


def offer_server(app: App[Any], desk: Desk, spec: ServerSpec) -> None:
    """Nothing starts until the user has seen what it is."""

    async def connect() -> None:
        await desk.connections.connect(spec)
        if server := desk.connections.servers.get(spec.label):
            for finding in server.live.findings:
                app.notify(f"{finding.message}. {finding.fix}", severity="warning")
            if server.state == "connected":
                app.notify(f"{spec.label} is connected, and its tools are in the Catalog.")

    def chosen(answer: int | None) -> None:
        if answer == 0:
            app.run_worker(connect())
        elif answer == 1 and is_on:
            app.run_worker(desk.connections.disconnect(spec.label))

    what = (
        "This contacts the address below." if spec.url else "This starts the program below, as you."
    )
    body: list[Row | Text] = [look.line(what), *launch_rows(spec)]
    is_on = spec.label in desk.connections.servers
    if is_on:
        title = f"{spec.label}: {desk.connections.state(spec.label)}"
        app.push_screen(Choice(title, ["Connect again", "Disconnect"], body), chosen)
    else:
        app.push_screen(Choice.yes_or_no(f"Connect {spec.label}?", body, "Connect"), chosen)


def choose_building(app: App[Any], desk: Desk) -> None:
    plan = desk.snapshot.plan if desk.snapshot else None
    if plan and plan.building:
        names = plan.buildings
        choice = Choice("Which building?", names, at=names.index(plan.building))
        app.push_screen(
            choice, lambda n: None if n is None else desk.session.set_building(names[n])
        )
