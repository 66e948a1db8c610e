"""The servers that `--server` names, with no configuration file."""

import os
import re
import shlex
from collections.abc import Sequence

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.sources.plan import COMMAND_LINE, ServerSpec

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


def _spec(text: str, number: int) -> ServerSpec:
    label = "server" if number == 1 else f"server{number}"
    spec = ServerSpec(label, COMMAND_LINE, number, cwd=os.getcwd())
    if re.match("https?://", text.strip(), re.IGNORECASE):
        return spec._replace(url=text.strip())
    recovery = "Give a URL, or a command in quotes, such as 'python server.py'."
    try:
        words = shlex.split(text, posix=os.name == "posix")
    except ValueError as error:
        raise AxError(E_CONFIG, "read --server", str(error).lower(), recovery) from None
    env = []
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
        env.append((assignment[1], assignment[2]))
        del words[0]
    if not words:
        raise AxError(E_CONFIG, "read --server", "it names no command", recovery)
    command, *args = map(os.path.expanduser, words)
    return spec._replace(command=command, args=tuple(args), env=tuple(env))


def named_servers(texts: Sequence[str]) -> tuple[ServerSpec, ...]:
    """Each text is a URL or a command line. They are labelled `server`, `server2` and so on."""
    return tuple(_spec(text, number) for number, text in enumerate(texts, 1))
