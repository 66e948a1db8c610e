"""How a host describes its files to `sources`, which knows no host by name.

Every command imports this module and every host's description, so both hold little but data.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from shelfscope.sources.file_cache import FileCache
    from shelfscope.sources.formats.settings_file import Config
    from shelfscope.sources.plan import DeclaredServers

# Matches the variables of editors, such as `${env:NAME}`, which most hosts do not expand.
EDITOR_VARIABLES = r"\$\{(env:|input:|workspaceFolder|userHome)|(?<!\$)\{env:"


def same_keys(*keys: str) -> dict[str, str]:
    """For `Dialect.keys`: the fields that a program names as we do."""
    return {key: key for key in keys}


COMMON_KEYS = same_keys("type", "command", "args", "env", "url", "headers")


class Dialect(NamedTuple):
    """The format in which one program declares MCP servers."""

    title: str
    # The top-level key that holds the servers.
    wrapper: str
    # Our name for each field that the program supports, mapped to the program's name for it.
    keys: Mapping[str, str] = COMMON_KEYS
    url_needs_type: bool = False
    allows_comments: bool = False
    # Rewrites the program's variables in a value as `${NAME}`, given the project's folder.
    variables: Callable[[str, str], str] = lambda text, folder: text
    # Matches the variables that the program does not expand.
    unexpanded: str = ""
    # How the program wants a variable written, if it has any.
    variable_syntax: str = ""
    # The variables that give a headers helper the server's name and its URL.
    helper_variables: tuple[str, ...] = ()
    # The variable that holds the secret of a pre-registered OAuth client.
    client_secret_variable: str = ""
    # The type that it wants for `command`: text, or a list of the program and its arguments.
    command_type: type = str
    # The fields whose lists and tables may hold only text, and so no bare number.
    text_only: tuple[str, ...] = ()
    # If it requires a `type`: the one for a command, and the one for a URL.
    required_types: tuple[str, ...] = ()
    # Whether the program refuses to start at all, given the settings of a malformed server.
    refuses_to_start: Callable[[Mapping[str, object]], bool] = lambda server: False

    def __hash__(self) -> int:
        # It is part of cache keys, and `keys` is not hashable.
        return hash(self.title)


class HostFiles(NamedTuple):
    """The files of one program that a workspace may hold. Paths are written with `/`."""

    dialect: Dialect
    # The files in a project that declare servers, highest priority first.
    server_files: tuple[str, ...] = ()
    # How the paths of such files outside a project end.
    user_server_files: tuple[str, ...] = ()
    # A file with another name is in this dialect if it has such an ending and the wrapper key.
    server_file_endings: tuple[str, ...] = ()
    # Files in a project where people declare servers by mistake: the program ignores them.
    misplaced_server_files: tuple[str, ...] = ()
    # Reads a parsed file, given the project's folder. Only needed if the dialect is not enough.
    read_servers: "Callable[[Config, str], DeclaredServers] | None" = None
    # Lower-case glob patterns for the names of its `.json` and `.db` files that hold runs.
    run_files: tuple[str, ...] = ()
    # A key near the start of a JSON file that marks it as one of its runs.
    run_key: str = ""
    # Whether a skill's file is in a cached copy of a plugin that is no longer the installed one.
    is_stale: "Callable[[FileCache, str], bool] | None" = None
