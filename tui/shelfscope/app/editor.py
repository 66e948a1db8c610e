"""Opening a file at a line in the user's editor."""

import contextlib
import os
import shlex
import shutil
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported

from shelfscope.sources.snapshot import BUILT_IN

_GOTO = {"code", "code-insiders", "codium", "cursor", "windsurf"}
_COLON = {"subl", "zed", "hx", "helix"}


def editor_command(file: str, line: int) -> list[str]:
    """`file` is absolute, so it cannot be taken for an option."""
    named = os.environ.get("EDITOR") or os.environ.get("VISUAL") or ""
    command = shlex.split(named, posix=os.name == "posix") or [shutil.which("nano") or "vi"]
    program = os.path.splitext(os.path.basename(command[0]))[0]
    if program in _GOTO:
        return [*command, "--goto", f"{file}:{line}"]
    if program in _COLON:
        return [*command, f"{file}:{line}"]
    return [*command, f"+{line}", file]


def edit(app: App[Any], file: str, line: int) -> None:
    """Hand the terminal to the editor until it ends."""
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
