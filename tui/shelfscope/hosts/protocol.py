"""The interface of a host. Only `predict` is required; the rest has defaults."""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shelfscope.base.errors import E_CONFIG, E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.findings import Finding
from shelfscope.base.jsontext import Record
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.plan import DeclaredServers, ServerSpec

if TYPE_CHECKING:
    from shelfscope.prompts.attribution import SourceMap
    from shelfscope.prompts.request import Request
    from shelfscope.proxy.upstreams import Upstreams
    from shelfscope.runs.jsonl import Reader


class Program(NamedTuple):
    """Something that starting the host runs. `what` is such as "SessionStart hook"."""

    what: str
    command: str
    file: str


class ListingSize(NamedTuple):
    """The room that a host gives its list of skills, and how much the list needs.

    `needed` is what every skill in full would take. `limit` is None if there is none.
    """

    limit: int | None = None
    needed: int = 0
    unit: str = "characters"


class Prediction(NamedTuple):
    """What the files say that a host will send. `configs` are the settings files that it read."""

    entries: tuple[Entry, ...] = ()
    instructions: tuple[Part, ...] = ()
    budget: ListingSize = ListingSize()
    programs: tuple[Program, ...] = ()
    configs: tuple[Config, ...] = ()
    model: str | None = None
    notes: tuple[str, ...] = ()
    servers: tuple[ServerSpec, ...] = ()
    findings: tuple[Finding, ...] = ()
    # The errors of the settings files that do not parse. They are among `findings` too.
    broken: tuple[Finding, ...] = ()


class StartPlan(NamedTuple):
    """How to start a host against the stand-in.

    `env` overrides the user's variables, and None removes one. `grace` is the seconds that it
    gets to clean up. `stand_for` maps scratch paths in its request to the user's own.
    """

    args: Sequence[str]
    env: Mapping[str, str | None]
    grace: float = 0.0
    stand_for: Mapping[str, str] = MappingProxyType({})
    notes: tuple[str, ...] = ()


class Redirect(NamedTuple):
    """How to start a command so that its requests go through the recorder.

    `env` overrides the user's variables. `own_variables` are those that its settings add.
    """

    args: Sequence[str]
    env: Mapping[str, str] = MappingProxyType({})
    own_variables: Mapping[str, str] = MappingProxyType({})
    notes: tuple[str, ...] = ()


class Routing(NamedTuple):
    """What a host needs to be redirected.

    If `is_offline`, nothing is forwarded, and the host is to get placeholder keys.
    """

    upstreams: "Upstreams"
    scratch: str
    is_offline: bool


class Switch(NamedTuple):
    """The settings to add to a file, to turn something off. `command` may do the same."""

    file: str
    settings: Record
    command: str = ""


class ListedRow(NamedTuple):
    """An entry as a request lists it. `shown` is None if only its name is there."""

    kind: PartKind
    name: str
    shown: str | None
    span: tuple[int, int]
    location: str | None = None


class Host(Protocol):
    """A program that builds a model's prompt. Its folder gives one of these as `HOST`."""

    title: str
    version: str
    rules_date: str
    program: str = ""
    # Where a project's skill goes, and folders of the host's own skills inside the user's roots.
    skills_folder: str = ""
    bundled_folders: tuple[str, ...] = ()
    # The name of its main instruction file.
    instruction_file: str = "AGENTS.md"
    # Other names that people give to it, and the project's and user's folders for its own files.
    other_instruction_files: tuple[str, ...] = ()
    own_folders: tuple[str, ...] = ()
    # Whether it adds a subfolder's instruction file once it reads a file there.
    loads_nested_instructions: bool = True
    # The start of the names of its npm packages, and the key of the release in its runs.
    npm_package: str = ""
    release_key: str = ""
    # A pattern for the User-Agent of its requests.
    user_agent: str = ""
    # The events that its hooks may have, and the top-level settings that affect the prompt.
    hook_events: tuple[str, ...] = ()
    settings_keys: tuple[str, ...] = ()
    # The name of a settings file that it rewrites at every start, so that its date tells nothing.
    state_file: str = ""
    # Files that people wrongly expect it to read MCP servers from.
    ignored_server_files: tuple[str, ...] = ()
    # Where a project's servers and the user's servers belong.
    server_advice: tuple[str, str] = ("", "")
    # Whether it drops all of a server's tools if one breaks the protocol's rules.
    is_strict_client: bool = False
    # A pattern for its own text that differs between two copies of one project.
    volatile_text: str = ""
    # Whether a long MCP tool name is shortened before it is sent to the provider.
    shortens_tool_names: bool = True
    # Where it cuts an MCP tool's description, in characters: in older releases, and now.
    tool_description_limits: tuple[int, int] | None = None
    # The tool that opens a skill, if its schema names every skill.
    skill_tool: str = ""
    # What the stand-in says to a request that the host makes for itself.
    side_answer: str = "ok"
    # Its tools that only read or list files, those that run a command, and those that only
    # keep its to-do list.
    reading_tools: tuple[str, ...] = ()
    shell_tools: tuple[str, ...] = ()
    planning_tools: tuple[str, ...] = ()
    # Its tool search, if it has one: the hits that it gives by default, and if best first.
    search_tool: str = ""
    search_limit: int = 5
    search_keeps_order: bool = True

    def predict(self, host_env: HostEnvironment) -> Prediction:
        """From the files alone. It starts nothing."""

    def skill_roots(self, host_env: HostEnvironment) -> Sequence[str]:
        """The folders that it reads skills from."""
        return ()

    def servers(self, host_env: HostEnvironment) -> DeclaredServers:
        """The MCP servers that it would start, and those that it has turned off."""
        return DeclaredServers()

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        """What the model knows a server's tool as."""
        return f"{server.label}_{tool}"

    def start(self, host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
        """Raises an AxError if the request could reach anything but `url`."""
        raise cannot_ask(self.title, "shelfscope has no way to start it", "Leave --ask out.")

    def redirect(self, host_env: HostEnvironment, routing: Routing) -> Redirect:
        """For the user's own start, with `host_env.args`. Raises an AxError if it cannot be."""
        return Redirect(host_env.args)

    def headless(self, host_env: HostEnvironment, message: str) -> StartPlan:
        """How to give it one message, with the user's own sign-in. Raises an AxError if its
        requests might not pass the recorder, because then its calls could not be held."""
        raise cannot_ask(self.title, "shelfscope has no way to start it", "Use --model.")

    def switch(self, host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
        """For a `plugin`, `server`, `skill`, `agent` or built-in `tool` that `file` declares."""
        return None

    def rows(self, text: "SourceMap") -> Iterable[ListedRow]:
        """The entries that one block of its request lists."""
        return ()

    def frame(self, text: "SourceMap", prediction: Prediction) -> None:
        """Claim the text inside its own headings and tags."""

    def unnamed_tools(self, request: "Request") -> Sequence[str]:
        """Searches that find the tools which its request holds back without naming them."""
        return ()

    def search_call(self, asked: str, limit: int) -> tuple[str, Record] | None:
        """The name and the arguments of a call to its tool search, if it has one."""
        return None

    def search_results(self, body: Record) -> list[list[str]]:
        """The names that each search found, from the request that follows the calls."""
        return []

    def set_up_in(self, host_env: HostEnvironment) -> Sequence[str]:
        """The files and folders, the project's or the user's, any of which shows it is in use."""
        return ()

    def run_files(self, host_env: HostEnvironment, everywhere: bool = False) -> Sequence[str]:
        """The files that may hold its runs in the folder, or in any."""
        return ()

    def last_used(self, host_env: HostEnvironment) -> float:
        """When it last ran in the folder, in Unix seconds, or 0."""
        return max(
            (os.path.getmtime(f) for f in self.run_files(host_env) if os.path.exists(f)), default=0
        )

    def run_formats(self) -> "Sequence[type[Reader]]":
        """The readers of the runs that it records."""
        return ()


def cannot_ask(title: str, why: str, recovery: str) -> AxError:
    """The error of a capture that is refused, or that fails."""
    return AxError(E_TOOL_UNAVAILABLE, f"ask {title}", why, recovery)


def cannot_record(title: str, why: str) -> AxError:
    """The error for a host whose requests the recorder cannot carry."""
    recovery = "Nothing was started. `shelfscope runs` reads its own transcripts."
    return AxError(E_CONFIG, f"record {title}", why, recovery)
