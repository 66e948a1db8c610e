"""What a workspace is made of, before any skill or manifest is read."""

import os
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from shelfscope.core.catalog import Settings
from shelfscope.core.modes import CHAT, WORK, Mode
from shelfscope.sources.findings import Finding


class Shelf(NamedTuple):
    """`holds` says which files count; `declared` is the file and line that asked for the shelf."""

    path: str
    holds: Literal["packages", "packages and files", "one file"] = "packages"
    carried: bool = False
    declared: tuple[str, int] | None = None


class ManifestFile(NamedTuple):
    """`expected` is false for a file that only lies in a likely folder."""

    path: str
    label: str | None = None
    expected: bool = True


class ReadingRoom(NamedTuple):
    names: tuple[str, ...]
    file: str
    line: int


class Probe(NamedTuple):
    ask: str
    expect: str
    within: int
    file: str
    line: int


@dataclass(frozen=True)
class ServerSpec:
    """An MCP server as it is written down: `${VAR}` is expanded only on connecting."""

    label: str
    file: str
    line: int
    command: str = ""
    args: tuple[str, ...] = ()
    url: str = ""
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    cwd: str = "."
    timeout_ms: int = 60_000
    connect_timeout_ms: int = 20_000

    def is_same_server(self, other: "ServerSpec | None") -> bool:
        return other is not None and replace(other, line=self.line) == self


@dataclass
class Plan:
    """Each PATH adds to it in turn. `roots` are the folders to watch."""

    root: str
    roots: list[str] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)
    by_first_line: bool = False
    context_window: int | None = None
    modes: dict[str, Mode] = field(default_factory=lambda: {"chat": CHAT, "work": WORK})
    reading_room: ReadingRoom | None = None
    shelves: list[Shelf] = field(default_factory=list)
    manifests: list[ManifestFile] = field(default_factory=list)
    servers: dict[str, ServerSpec] = field(default_factory=dict)
    probes: list[Probe] = field(default_factory=list)
    run_files: list[str] = field(default_factory=list)
    buildings: tuple[str, ...] = ()
    building: str | None = None
    findings: list[Finding] = field(default_factory=list)


def written_path(written: str) -> str:
    """A path from a configuration file, as the file system spells it in this locale."""
    return os.path.expanduser(os.fsdecode(written.encode()))


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
