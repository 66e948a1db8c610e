"""The Host protocol, as OpenCode implements it."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.hosts.common import file_part, server_part, xml_rows
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.opencode import settings, skills, start, switches
from shelfscope.hosts.opencode.instructions import instruction_files
from shelfscope.hosts.protocol import (
    Host,
    ListedRow,
    ListingSize,
    Prediction,
    Redirect,
    Routing,
    StartPlan,
    Switch,
)
from shelfscope.prompts.attribution import SourceMap
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import DeclaredServers, ServerSpec

if TYPE_CHECKING:
    from shelfscope.runs.jsonl import Reader

_FILE = (
    r"^Instructions from: (.*)\n(?s:.*?)(?=^Instructions from: |^<mcp_instructions>"
    r"|^Skills provide specialized|\Z)"
)


class OpenCode(Host):
    """The open-source agent, which works with any provider."""

    title, program, skills_folder = settings.TITLE, "opencode", ".agents/skills"
    version, rules_date = "1.19.5", "2026-12-26"
    reading_tools = "read", "glob", "grep", "list"
    shell_tools = ("bash",)
    planning_tools = "todowrite", "todoread"
    user_agent = "^opencode/"
    npm_package, own_folders = "opencode-", (".opencode", "~/.config/opencode")
    settings_keys = ("instructions", "permission", "default_agent")
    ignored_server_files = (".opencode/mcp.json", "~/.config/opencode/mcp.json", "~/opencode.json")
    server_advice = (
        "them under `mcp` in opencode.json",
        "them under `mcp` in ~/.config/opencode/opencode.json",
    )

    def predict(self, host_env: HostEnvironment) -> Prediction:
        layers = settings.layers(host_env)
        entries = (*skills.skills(host_env), *skills.agents(host_env))
        spent = ListingSize(None, sum(len(entry.listed) for entry in entries))
        programs, model = (
            tuple(settings.programs(host_env)),
            start.model_of(host_env, merged(layers)),
        )
        return Prediction(
            entries,
            tuple(instruction_files(host_env)),
            spent,
            programs,
            tuple(layers),
            model or None,
        )

    def skill_roots(self, host_env: HostEnvironment) -> Sequence[str]:
        return list(skills.roots(host_env))

    def servers(self, host_env: HostEnvironment) -> DeclaredServers:
        return settings.servers(host_env)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        return settings.clean(f"{server.label}_{tool}")

    def start(self, host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
        return start.start(host_env, url, scratch)

    def redirect(self, host_env: HostEnvironment, routing: Routing) -> Redirect:
        from shelfscope.hosts.opencode.redirect import redirect

        return redirect(host_env, routing)

    def headless(self, host_env: HostEnvironment, message: str) -> StartPlan:
        from shelfscope.hosts.opencode.redirect import headless

        return headless(host_env, message)

    def switch(self, host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
        return switches.switch(host_env, kind, name, file)

    def rows(self, text: SourceMap) -> Iterable[ListedRow]:
        import html

        return [row._replace(location=html.unescape(row.location or "")) for row in xml_rows(text)]

    def frame(self, text: SourceMap, prediction: Prediction) -> None:
        for found in text.matches(_FILE):
            text.claim(*found.span(), file_part(found[1]))
        for found in text.matches(r'^  <server name="(.*)">\n(?s:.*?)^  </server>\n'):
            text.claim(*found.span(), server_part(prediction, found[1]))

    def set_up_in(self, host_env: HostEnvironment) -> Sequence[str]:
        return [
            *map(host_env.path, (".opencode", "opencode.json", "opencode.jsonc")),
            settings.user_folder(host_env),
        ]

    def run_files(self, host_env: HostEnvironment, everywhere: bool = False) -> Sequence[str]:
        path = os.path.join(
            settings.user_folder(host_env, "DATA"),
            host_env.variables.get("OPENCODE_DB") or "opencode.db",
        )
        return [path] if os.path.isfile(path) else []

    def last_used(self, host_env: HostEnvironment) -> float:
        for path in self.run_files(host_env):
            from shelfscope.hosts.opencode.sessions import last_used

            return last_used(path, host_env.folder)
        return 0

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.opencode.sessions import Sessions

        return (Sessions,)


HOST = OpenCode()
