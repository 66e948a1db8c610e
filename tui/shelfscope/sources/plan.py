"""What a workspace is made of, before any skill or manifest is read."""

import os
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from types import MappingProxyType
from typing import Any, NamedTuple

from shelfscope.base.findings import Finding, Severity, as_prefix
from shelfscope.catalog.catalog import Settings
from shelfscope.catalog.modes import CHAT, WORK, Mode
from shelfscope.sources.file_names import PROBES_FOLDER

TIMEOUT_MS, CONNECT_TIMEOUT_MS = 60_000, 20_000


class Holds(Enum):
    """Which files of a shelf are skills."""

    PACKAGES = "packages"
    PACKAGES_AND_FILES = "packages and files"
    ONE_FILE = "one file"


class Shelf(NamedTuple):
    """A folder of skills, or one skill file. `declared` is the file and line that name it."""

    path: str
    holds: Holds = Holds.PACKAGES
    carried: bool = False
    declared: tuple[str, int] | None = None


class ManifestFile(NamedTuple):
    """`expected` is false for a file that was only found in a folder such as `tools/`."""

    path: str
    label: str | None = None
    expected: bool = True


class ReadingRoom(NamedTuple):
    """The names, or patterns, of the skills that are admitted, and where they are written."""

    names: tuple[str, ...]
    file: str
    line: int


class ProbedTurn(NamedTuple):
    """A probe's `turn`: as it is written, the absolute path and number in it, and its line."""

    written: str
    file: str
    number: int
    line: int


class Probe(NamedTuple):
    """A question whose answer must list `expect` among its first `within` hits.

    A probe with a `turn` has no question. It holds a model's answer to that recorded request.
    """

    ask: str
    expect: str
    within: int
    file: str
    line: int
    # What a model must not pick, under `check --try`. With this, `expect` may be empty.
    never: tuple[str, ...] = ()
    # What a model's answer must match, under `check --try`. With this too, `expect` may be empty.
    says: re.Pattern[str] | None = None
    turn: ProbedTurn | None = None

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.turn.written if self.turn else self.ask


class CheckSettings(NamedTuple):
    """The `[check]` table. `exclude` holds .gitignore patterns, relative to `folder`."""

    folder: str = ""
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    severities: tuple[tuple[str, Severity], ...] = ()


class OAuthClient(NamedTuple):
    """A client that was registered beforehand, and the port of its redirect. All is optional."""

    id: str = ""
    secret: str = ""
    port: int = 0
    scopes: str = ""


# The `file` of a server that `--server` names.
COMMAND_LINE = "(command line)"


class ServerSpec(NamedTuple):
    """An MCP server as it is declared: `${VAR}` is expanded only on connecting.

    An empty `transport` means stdio for a command and HTTP for a URL. `off` says why its host would
    not start it, and `off_fix` how to turn it on. `filter_setting` names the setting that lists
    `without_tools`. `program` is the program whose file declares it, and is empty for our own.
    `headers_helper` is a shell command that prints more headers, and gets `helper_env`.
    """

    label: str
    file: str
    line: int
    command: str = ""
    args: tuple[str, ...] = ()
    url: str = ""
    env: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    cwd: str = "."
    timeout_ms: int = TIMEOUT_MS
    connect_timeout_ms: int = CONNECT_TIMEOUT_MS
    transport: str = ""
    off: str = ""
    only_tools: tuple[str, ...] | None = None
    without_tools: tuple[str, ...] = ()
    program: str = ""
    env_file: str = ""
    watch: tuple[str, ...] | None = None
    off_fix: str = ""
    filter_setting: str = ""
    headers_helper: str = ""
    helper_env: tuple[tuple[str, str], ...] = ()
    oauth: OAuthClient = OAuthClient()

    def __repr__(self) -> str:
        # Its variables and headers may hold secrets.
        return f"<ServerSpec {self.label}, {self.file}:{self.line}>"

    def may_start(self, everyone: bool) -> bool:
        """Naming a server on the command line is consent to start it."""
        return everyone or self.file == COMMAND_LINE

    def turned_off(self, reason: str, fix: str = "") -> "ServerSpec":
        """With no fix, the user did it on purpose."""
        return self._replace(off=reason, off_fix=fix)

    def without(self, tools: Iterable[str], setting: str) -> "ServerSpec":
        return self._replace(without_tools=tuple(tools), filter_setting=setting)

    def offers(self, tool: str) -> bool:
        """Whether the declaration's filters let this tool through."""
        allowed = self.only_tools is None or tool in self.only_tools
        return allowed and tool not in self.without_tools

    def is_same_server(self, other: "ServerSpec | None") -> bool:
        return other is not None and other._replace(line=self.line) == self


class DeclaredServers(NamedTuple):
    """The servers in some files, and findings for what their program would ignore or misread."""

    servers: tuple[ServerSpec, ...] = ()
    findings: tuple[Finding, ...] = ()


class Plan(NamedTuple):
    """The files and settings that all the PATHs add up to. `roots` are the folders to watch."""

    root: str
    roots: tuple[str, ...] = ()
    settings: Settings = Settings()
    by_first_line: bool = False
    ranking_at: tuple[str, int] | None = None
    # Pairs of maps (tools, namespaces) from name to core, dormant or off. The first wins.
    exposures: tuple[tuple[Mapping[str, str], Mapping[str, str]], ...] = ()
    context_window: int | None = None
    declared_modes: tuple[Mode, ...] = (CHAT, WORK)
    reading_room: ReadingRoom | None = None
    shelves: tuple[Shelf, ...] = ()
    # The INDEX.toml of each shelf that is kept in a form that we cannot read.
    unread_shelves: tuple[str, ...] = ()
    manifests: tuple[ManifestFile, ...] = ()
    declared_servers: tuple[ServerSpec, ...] = ()
    # The probes with an `ask`, and those with a `turn`, which no search can answer.
    probes: tuple[Probe, ...] = ()
    turn_probes: tuple[Probe, ...] = ()
    check: CheckSettings = CheckSettings()
    prices: Mapping[str, Mapping[str, float]] = MappingProxyType({})
    plugin_files: tuple[str, ...] = ()
    run_files: tuple[str, ...] = ()
    buildings: tuple[str, ...] = ()
    building: str | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def listed_run_files(self) -> tuple[str, ...]:
        """`run_files` without the turns kept as probes, each a copy of a part of another run."""
        probed = (probe.turn.file for probe in self.turn_probes if probe.turn)
        kept = {f for f in probed if os.path.basename(os.path.dirname(f)) == PROBES_FOLDER}
        return tuple(file for file in self.run_files if file not in kept)

    def adding(self, **more: Iterable[Any]) -> "Plan":
        """This plan with further items at the end of the named fields."""
        longer: dict[str, Any] = {name: (*getattr(self, name), *more[name]) for name in more}
        return self._replace(**longer)

    @property
    def modes(self) -> Mapping[str, Mode]:
        """By name. A later declaration wins."""
        return MappingProxyType({mode.name: mode for mode in self.declared_modes})

    @property
    def servers(self) -> Mapping[str, ServerSpec]:
        """The servers that are not turned off, by label. The first declaration wins."""
        first: dict[str, ServerSpec] = {}
        for spec in self.declared_servers:
            if not spec.off:
                first.setdefault(spec.label, spec)
        return MappingProxyType(first)

    def servers_to_start(self, everyone: bool) -> list[ServerSpec]:
        return [spec for spec in self.servers.values() if spec.may_start(everyone)]


def written_path(written: str) -> str:
    """A path from a configuration file, with `~` expanded, in the file system's encoding."""
    return os.path.expanduser(os.fsdecode(written.encode()))


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. Links are not followed."""
    return as_prefix(path).startswith(as_prefix(folder))
