"""Reading one file of MCP servers, in the dialect of the program that it belongs to."""

import os
from collections.abc import Sequence

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import count
from shelfscope.sources.formats.settings_file import Config, read_config
from shelfscope.sources.host_files import HostFiles
from shelfscope.sources.plan import DeclaredServers
from shelfscope.sources.servers.dialects import declared_in

# A larger file is not parsed just to see whether it declares servers.
_MAX_UNKNOWN_FILE_BYTES = 2**18


def _matching_name(file: str, owner: HostFiles) -> str:
    """The one of the program's file names that `file` ends with, or an empty string."""
    path = file.replace(os.sep, "/").lower()
    names = (*owner.server_files, *owner.user_server_files)
    return next((name for name in names if path.endswith(f"/{name.lower()}")), "")


def owner_of(file: str, hosts: Sequence[HostFiles]) -> HostFiles | None:
    """The program that a file of servers belongs to, by its name or else by its keys."""
    for host in hosts:
        if _matching_name(file, host):
            return host
    candidates = [host for host in hosts if file.lower().endswith(host.server_file_endings)]
    if not (candidates and os.path.isfile(file)) or os.path.getsize(file) > _MAX_UNKNOWN_FILE_BYTES:
        return None
    config = read_config(file, comments=True)
    if isinstance(config.get("tools"), list):
        # This is a tool manifest, which may also name the servers that its tools came from.
        return None
    return next((h for h in candidates if isinstance(config.get(h.dialect.wrapper), dict)), None)


def read_server_file(file: str, owner: HostFiles, folder: str = "") -> DeclaredServers:
    """Never raises. `folder` is the project, which by default follows from the file's path."""
    depth = 1 + _matching_name(file, owner).count("/")
    folder = folder or os.path.normpath(file + "/.." * depth)
    config = read_config(file, comments=owner.dialect.allows_comments)
    if config.problem:
        return DeclaredServers(findings=(config.problem,))
    if owner.read_servers:
        declared = owner.read_servers(config, folder)
    else:
        declared = declared_in(config, owner.dialect, folder)
    if config.misread:
        return declared._replace(findings=(config.misread, *declared.findings))
    return declared


def misplaced_servers(config: Config, owner: HostFiles) -> tuple[Finding, ...]:
    """A warning if `config`, one of the owner's `misplaced_server_files`, declares servers."""
    title, wrapper, right_file = owner.dialect.title, owner.dialect.wrapper, owner.server_files[0]
    labels, line = list(config.table(wrapper)), config.line_of(wrapper)
    if not labels:
        return ()
    message = (
        f"{title} reads {right_file} at the project's root, so it does not load "
        f"{count(len(labels), 'server')} from this file: {', '.join(labels)}"
    )
    fix = f"Move `{wrapper}` into {right_file} at the project's root."
    warning = Finding(Severity.WARNING, "bad-server", config.file, line, message, fix)
    return (warning._replace(subject=(right_file,)),)


def read_misplaced_file(file: str, owner: HostFiles) -> DeclaredServers:
    """Like `read_server_file`, for a file that its program does not read servers from."""
    return DeclaredServers(findings=misplaced_servers(read_config(file), owner))
