"""A row for every instruction file that a user could expect a host to send."""

import os
from collections import deque
from collections.abc import Iterator, Sequence

from shelfscope.base.files import line_at
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Host, Prediction
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.plan import is_within

MISSING_IMPORT = "there is no such file", "Correct the path, which starts from the importing file."
MAX_FOLDERS = 5000
_NOT_SEARCHED = {"node_modules", "__pycache__", "site-packages", "target", "vendor"}
NOT_SENT = "instructions-not-sent"


def looks_like_a_file(path: str) -> bool:
    """After an `@`, anything else is more likely a person or a package."""
    return path.lower().endswith((".md", ".txt", ".mdc"))


def unsent_file(host_env: HostEnvironment, file: str, cause: Cause) -> Entry:
    """The row of an instruction file that is not sent at the start."""
    return Entry(host_env.shown(file), PartKind.INSTRUCTIONS, file).left_out(cause)


def unsent_import(
    host_env: HostEnvironment, importer: str, written: str, target: str, reason: str, fix: str
) -> Entry:
    """Its finding points at the line that imports it."""
    text = host_env.text(importer)
    line = line_at(text, max(text.find(f"@{written}"), 0))
    return unsent_file(host_env, target, Cause(reason, fix, NOT_SENT, line, importer))


def _names(host: Host) -> tuple[str, ...]:
    return host.instruction_file, *host.other_instruction_files


def nested_files(cache: FileCache, root: str) -> tuple[list[str], bool]:
    """Any host's instruction files in the subfolders, and whether all of those were searched."""
    names = {name for host in map(registry.host, registry.names()) for name in _names(host)}
    found: list[str] = []
    queue = deque([root])
    for _ in range(MAX_FOLDERS):
        folder = queue.popleft()
        listing = cache.listing(folder)
        if listing and (folder == root or {"SKILL.md", "pyvenv.cfg"}.isdisjoint(listing.files)):
            found += (
                os.path.join(folder, n) for n in listing.files if n in names and folder != root
            )
            queue += (
                os.path.join(folder, name)
                for name in listing.folders
                if not (name.startswith(".") or name in _NOT_SEARCHED or name in listing.links)
            )
        if not queue:
            break
    return found, not queue


def instruction_rows(host: Host, host_env: HostEnvironment, prediction: Prediction) -> list[Entry]:
    """The files that are sent, and then the others. `prediction` has the host's own rows."""
    cuts = {f.file: f for f in prediction.findings if f.code == "host-cuts"}
    rows = {}
    for part in prediction.instructions:
        file, text = part.source or "", part.text
        row = Entry(host_env.shown(file), PartKind.INSTRUCTIONS, file, disclosure=text, shown=text)
        if cut := cuts.get(file):
            cause = Cause(cut.message, cut.fix, line=cut.line)
            row = row._replace(status=Status.CUT, cause=cause, disclosure=host_env.text(file))
        elif "\0" in text:
            reason = f"it holds NUL bytes, as a file in UTF-16 does, and {host.title} reads UTF-8"
            cause = Cause(f"{reason}, so its text is garbled", "Save it as UTF-8.", NOT_SENT)
            row = row._replace(status=Status.AT_RISK, cause=cause)
        rows[host_env.real_path(file)] = row
    sent = list(rows.values())
    own = (entry for entry in prediction.entries if entry.kind is PartKind.INSTRUCTIONS)
    for row in (*own, *_unsent(host, host_env, sent)):
        rows.setdefault(host_env.real_path(row.file), row)
    return list(rows.values())


def _unsent(host: Host, host_env: HostEnvironment, sent: Sequence[Entry]) -> Iterator[Entry]:
    hosts = list(map(registry.host, registry.names()))
    ours = {name.lower() for name in _names(host)} | {
        host.instruction_file.lower().replace("s.", ".")
    }
    others = {other.instruction_file for other in hosts} - set(_names(host))
    of_project = [row for row in sent if is_within(row.file, host_env.repository()[-1])]
    is_reported = bool(of_project)
    for file in host_env.files_in(host_env.folder, *others):
        if os.path.basename(file) in others and host_env.text(file).strip():
            cause = Cause(f"{host.title} does not read {os.path.basename(file)} here")
            if not is_reported:
                reason = f"{cause.reason}, so it gets none of the project's instructions"
                fix = f"Add {host.instruction_file}, for example as a link to this file."
                cause, is_reported = Cause(reason, fix, "no-instructions"), True
            yield unsent_file(host_env, file, cause)
    # In a folder that is another host's alone, a file of this name is that host's.
    own_folders = [host_env.path(folder) for folder in host.own_folders]
    own_folders += [host_env.path(f"~/{f}") for f in host.own_folders if not f.startswith("~")]
    for folder in dict.fromkeys([host_env.folder, host_env.home, *own_folders]):
        for file in host_env.files_in(folder, ""):
            if os.path.basename(file).lower().removesuffix(".txt") in ours:
                yield unsent_file(host_env, file, _why_ignored(host, host_env, file, sent))
    nested = (
        []
        if host_env.folder == host_env.home
        else host_env.cache.walk(nested_files, host_env.folder)[0]
    )
    for file in nested:
        folder = host_env.shown(os.path.dirname(file))
        if os.path.basename(file) in _names(host):
            reason = f"it is added only once a file below {folder} is read"
            if not host.loads_nested_instructions:
                reason = f"it is sent only when {host.title} starts in or below {folder}"
            yield unsent_file(host_env, file, Cause(reason, is_on_demand=True))


def _why_ignored(host: Host, host_env: HostEnvironment, file: str, sent: Sequence[Entry]) -> Cause:
    folder, name = os.path.split(file)
    if not host_env.text(file).strip():
        return Cause("it is empty")
    if name not in _names(host):
        reason = f"{host.title} looks for exactly {host.instruction_file}"
        return Cause(reason, f"Rename it to {host.instruction_file}.", NOT_SENT)
    if beside := [row.name for row in sent if os.path.dirname(row.file) == folder]:
        return Cause(f"{host.title} reads {beside[0]} in its place")
    if folder == host_env.folder:
        return Cause(f"{host.title}'s settings keep the project's instructions out")
    reason = f"{host.title} does not read instructions from {host_env.shown(folder)}"
    fix = f"Move it to the top of the project, or to the user's folder for {host.title}."
    return Cause(reason, fix, NOT_SENT)
