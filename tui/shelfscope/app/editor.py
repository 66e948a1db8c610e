"""Opening a file at a line in the user's editor."""

import contextlib
import os
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported

from shelfscope.app.signals import leaving_keys_to_a_child
from shelfscope.base.editor import editor_command
from shelfscope.sources.plan import COMMAND_LINE
from shelfscope.sources.snapshot import BUILT_IN


def edit(app: App[Any], file: str, line: int) -> None:
    """Suspend the app while the editor runs."""
    if file in (BUILT_IN, COMMAND_LINE) or os.path.isdir(file):
        app.notify("There is no file to edit: it is built in, or a folder.", severity="warning")
        return
    with leaving_keys_to_a_child(), contextlib.ExitStack() as stack:
        with contextlib.suppress(SuspendNotSupported):
            stack.enter_context(app.suspend())
        try:
            subprocess.run(editor_command(file, line), check=False)
        except (OSError, ValueError) as error:
            app.notify(f"The editor did not start ({error}). Set $EDITOR.", severity="error")
