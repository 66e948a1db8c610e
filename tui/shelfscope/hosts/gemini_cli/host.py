"""The Host protocol, as Gemini CLI implements it."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import framing, settings, skills, switches
from shelfscope.hosts.gemini_cli.instructions import instruction_files, system_prompt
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


class GeminiCli(Host):
    """Google's command-line agent."""

    title, program, skills_folder = settings.TITLE, "gemini", ".agents/skills"
    version, rules_date = "0.72.0", "2026-12-26"
    skill_tool, instruction_file = "activate_skill", "GEMINI.md"
    reading_tools = "read_file", "read_many_files", "list_directory", "glob", "grep_search"
    shell_tools = ("run_shell_command",)
    planning_tools = "write_todos", "update_topic"
    user_agent = "^GeminiCLI"
    npm_package, own_folders, is_strict_client = "@google/gemini-cli", (".gemini",), True
    hook_events = (
        "BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "BeforeModel", "AfterModel",
        "BeforeToolSelection", "SessionStart", "SessionEnd", "PreCompress", "Notification",
    )  # fmt: skip
    settings_keys = ("hooks", "mcpServers", "context", "skills", "tools")
    ignored_server_files = (".gemini/mcp.json", ".gemini/.mcp.json", "~/.gemini/mcp.json")
    server_advice = (
        "them under `mcpServers` in .gemini/settings.json",
        "them under `mcpServers` in ~/.gemini/settings.json",
    )
    # With no model chosen, it first asks how hard the task is. This picks the larger model.
    side_answer = '{"complexity_reasoning": "-", "complexity_score": 100}'

    def predict(self, host_env: HostEnvironment) -> Prediction:
        layers = settings.layers(host_env)
        entries = (*skills.skills(host_env), *skills.agents(host_env))
        for prompt in system_prompt(host_env):
            entries = tuple(skills.under_a_replaced_prompt(host_env, prompt, e) for e in entries)
        files, unsent = instruction_files(host_env)
        notes = []
        if not settings.is_trusted(host_env):
            notes.append(
                f"This is the folder once trusted. Until then {self.title} "
                "reads nothing of the project's."
            )
        return Prediction(
            (*entries, *unsent),
            tuple(files),
            ListingSize(None, sum(len(entry.listed) for entry in entries)),
            tuple(dict.fromkeys(settings.programs(host_env))),
            tuple(layers),
            host_env.chosen_model(
                host_env.variables.get("GEMINI_MODEL"), merged(layers).get("model", "name")
            )
            or None,
            tuple(notes),
        )

    def skill_roots(self, host_env: HostEnvironment) -> Sequence[str]:
        return [root for root, owner in skills.roots(host_env).items() if not (owner and owner.off)]

    def servers(self, host_env: HostEnvironment) -> DeclaredServers:
        return settings.servers(host_env)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        name = "mcp_" + re.sub("[^A-Za-z0-9_.:-]", "_", f"{server.label}_{tool}").removeprefix(
            "mcp_"
        )
        return name if len(name) <= 63 else f"{name[:30]}...{name[-30:]}"

    def start(self, host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
        from shelfscope.hosts.gemini_cli.start import refuse_distrusted_folder, start

        refuse_distrusted_folder(host_env)
        return start(host_env, url, scratch)

    def redirect(self, host_env: HostEnvironment, routing: Routing) -> Redirect:
        from shelfscope.hosts.gemini_cli.redirect import redirect

        return redirect(host_env, routing)

    def headless(self, host_env: HostEnvironment, message: str) -> StartPlan:
        from shelfscope.hosts.gemini_cli.redirect import headless

        return headless(host_env, message)

    def switch(self, host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
        return switches.switch(host_env, kind, name, file)

    def rows(self, text: SourceMap) -> Iterable[ListedRow]:
        return framing.rows(text)

    def frame(self, text: SourceMap, prediction: Prediction) -> None:
        framing.frame(text, prediction)

    def set_up_in(self, host_env: HostEnvironment) -> Sequence[str]:
        return [host_env.path(".gemini"), host_env.path("GEMINI.md"), settings.home(host_env)]

    def run_files(self, host_env: HostEnvironment, everywhere: bool = False) -> Sequence[str]:
        import hashlib

        store = glob.escape(os.path.join(settings.home(host_env), "tmp"))
        # Older releases name a project's folder by the hash of its path.
        own = [
            settings.history_folder(host_env) or "-",
            hashlib.sha256(os.fsencode(host_env.folder)).hexdigest(),
        ]
        names = ["*"] if everywhere else [glob.escape(os.path.basename(path)) for path in own]
        patterns = [os.path.join(store, name, "chats", "**", "*.json*") for name in names]
        return [file for pattern in patterns for file in glob.glob(pattern, recursive=True)]

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.gemini_cli.chat import Chat

        return (Chat,)


HOST = GeminiCli()
