"""The command that opens a file at a line in the user's editor."""

import os
import shlex
import shutil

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
