"""The command that opens a file at a line in the user's editor."""

import os
import shlex
import shutil

_GOTO = {"code", "code-insiders", "codium", "cursor", "windsurf"}
_COLON = {"subl", "zed", "hx", "helix"}


def editor_command(file: str, line: int) -> list[str]:
    """`file` is absolute, so it cannot be taken for an option."""
    named = os.environ.get("EDITOR") or os.environ.get("VISUAL") or ""
    command = shlex.split(named, posix=os.name == "posix") or [shutil.which("nano") or "vi"]
    program = os.path.splitext(os.path.basename(command[0]))[0]
    if program in _GOTO:
        return [*command, "--goto", f"{file}:{line}"]
    return [*command, f"{file}:{line}"] if program in _COLON else [*command, f"+{line}", file]
