"""What a server's error output says about its crash: the error, and the place in its source."""

import os
import re
from urllib.parse import unquote

_NODE_ERROR_LINE = re.compile(r"\w*Error\b.*: ")
_PYTHON_FRAME = re.compile(r'^[ |]*File "(.+)", line (\d+)', re.MULTILINE)
# As Node.js, Go, Rust and Ruby print a place.
_OTHER_FRAME = re.compile(
    r"(?:^\s*(?:at (?:async )?)?|\(|panicked at )(file://)?((?:\w:)?[^():\n]+\.\w+):(\d+)",
    re.MULTILINE,
)
_NOT_ITS_OWN = re.compile(r"[/\\](node_modules|(site|dist)-packages|lib[/\\]python[\d.]+t?)[/\\]")


def error_summary(stderr: str) -> str:
    """The last two lines, preceded for Node.js by the error that it prints above its stack."""
    lines = stderr.strip().split("\n")
    errors = [line for line in lines[-60:-2] if _NODE_ERROR_LINE.match(line)]
    if errors and any(line.startswith("Node.js v") for line in lines[-2:]):
        return f"{errors[-1]} … {' '.join(lines[-2:]).strip()}"
    # Python underlines the place of an error.
    return " ".join(dict.fromkeys(line for line in lines[-2:] if line.strip(" ^~")))


def crash_site(stderr: str, folder: str) -> tuple[str, int] | None:
    """The innermost frame that is in a file of the server's own. Python prints that one last."""
    frames = _PYTHON_FRAME.findall(stderr)[::-1] or [
        (unquote(file) if is_url else file, line)
        for is_url, file, line in _OTHER_FRAME.findall(stderr)
    ]
    for written, line in frames:
        file = os.path.normpath(os.path.join(folder, written))
        if not _NOT_ITS_OWN.search(file) and os.path.isfile(file):
            return file, int(line)
    return None
