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
    """`file` is absolute, so the editor cannot mistake it for an option."""
    named, is_windows = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "", os.name == "nt"
    command = [word.strip('"') for word in shlex.split(named, posix=not is_windows)]
    command = command or [shutil.which("nano") or ("notepad" if is_windows else "vi")]
    program = os.path.splitext(os.path.basename(command[0]))[0].lower()
    if is_windows:
        # `code` is a .cmd file there, which only a search of PATHEXT finds.
        command[0] = shutil.which(command[0]) or command[0]
        if command[0].lower().endswith((".cmd", ".bat")) and set(file) & set('&|<>^%"'):
            raise ValueError("a batch file would run part of the file's name as a command")
    if program == "notepad":
        return [*command, file]
    if program in _GOTO:
        return [*command, "--goto", f"{file}:{line}"]
    if program in _COLON:
        return [*command, f"{file}:{line}"]
    return [*command, f"+{line}", file]


def edit(app: App[Any], file: str, line: int) -> None:
    """Suspend the app while the editor runs."""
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
