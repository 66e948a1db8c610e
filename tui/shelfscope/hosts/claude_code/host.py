"""The Host protocol, as Claude Code implements it."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.base.jsontext import Record
from shelfscope.hosts.claude_code import (
    FILES,
    budget,
    framing,
    hooks,
    servers,
    settings,
    skills,
    start,
    switches,
)
from shelfscope.hosts.claude_code.instructions import history_folder, instruction_files
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import (
    Host,
    ListedRow,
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


class ClaudeCode(Host):
    """Anthropic's command-line agent."""

    title, program, skills_folder = settings.TITLE, "claude", ".claude/skills"
    search_tool, instruction_file = "ToolSearch", "CLAUDE.md"
    shortens_tool_names, tool_description_limits = False, (2048, 4096)
    version, rules_date = "2.1.358", "2026-12-26"
    reading_tools = "Read", "Glob", "Grep", "LS"
    shell_tools = "Bash", "PowerShell"
    planning_tools = "TodoWrite", "TaskCreate", "TaskUpdate", "TaskList"
    user_agent = "^claude-cli/"
    npm_package, release_key = "@anthropic-ai/claude-code", "version"
    other_instruction_files, own_folders = ("CLAUDE.local.md",), (".claude", "~/.config/claude")
    volatile_text = r"(?<=/projects/)\S+(?=/memory)|(?<=\nCurrent branch: )(?s:.*?)(?=</system-|\Z)"
    state_file = ".claude.json"
    hook_events = hooks.EVENTS
    settings_keys = (
        "hooks", "permissions", "enabledPlugins", "skillOverrides", "claudeMdExcludes",
        "outputStyle", "disableAllHooks", "disabledMcpjsonServers", "enabledMcpjsonServers",
    )  # fmt: skip
    ignored_server_files = (
        *FILES.misplaced_server_files, "mcp.json", "~/.mcp.json", "~/.claude/.mcp.json",
        "~/.claude/mcp.json", "~/.claude/.claude.json", "~/.claude/settings.local.json",
    )  # fmt: skip
    server_advice = "`mcpServers` into .mcp.json", "`mcpServers` into ~/.claude.json"

    def predict(self, host_env: HostEnvironment) -> Prediction:
        layers = settings.layers(host_env)
        defaults = settings.variables(host_env).get("ANTHROPIC_MODEL"), merged(layers).get("model")
        model = host_env.chosen_model(*defaults, budget.DEFAULT_MODEL)
        entries, spent = budget.apply_budget(host_env, skills.skills_and_commands(host_env), model)
        entries += skills.agents(host_env)
        entries += hooks.in_skills(host_env, entries)
        files, unsent = instruction_files(host_env)
        programs = tuple(dict.fromkeys(settings.programs(host_env)))
        return Prediction((*entries, *unsent), tuple(files), spent, programs, tuple(layers), model)

    def skill_roots(self, host_env: HostEnvironment) -> Sequence[str]:
        loaded = [plugin for plugin in settings.plugins(host_env) if not plugin.off]
        of_plugins = [root for plugin in loaded for root in skills.plugin_roots(host_env, plugin)]
        return [*skills.folders(host_env, "skills"), *of_plugins]

    def servers(self, host_env: HostEnvironment) -> DeclaredServers:
        return servers.declared(host_env)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        return f"mcp__{servers.clean(server.label)}__{servers.clean(tool)}"

    def search_call(self, asked: str, limit: int) -> tuple[str, Record]:
        return self.search_tool, {"query": asked, "max_results": limit}

    def search_results(self, body: Record) -> list[list[str]]:
        return framing.search_results(body)

    def start(self, host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
        return start.start(host_env, url, scratch)

    def redirect(self, host_env: HostEnvironment, routing: Routing) -> Redirect:
        from shelfscope.hosts.claude_code.redirect import redirect

        return redirect(host_env, routing)

    def headless(self, host_env: HostEnvironment, message: str) -> StartPlan:
        model = ["--model", host_env.model] if host_env.model else []
        args = ["-p", "--no-session-persistence", *model, *host_env.args, "--", message]
        env = {"CLAUDECODE": None, "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "15000"}
        return StartPlan(args, env, grace=1.0)

    def switch(self, host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
        return switches.switch(host_env, kind, name, file)

    def rows(self, text: SourceMap) -> Iterable[ListedRow]:
        return framing.rows(text)

    def frame(self, text: SourceMap, prediction: Prediction) -> None:
        framing.frame(text, prediction)

    def set_up_in(self, host_env: HostEnvironment) -> Sequence[str]:
        return [
            *map(host_env.path, (".claude", "CLAUDE.md", ".mcp.json")),
            settings.config_folder(host_env),
        ]

    def run_files(self, host_env: HostEnvironment, everywhere: bool = False) -> Sequence[str]:
        own = history_folder(host_env, host_env.folder)
        # The name of a long path's folder is cut, and ends with a hash.
        base = glob.escape(os.path.dirname(own))
        name = "*" if everywhere else re.sub(r"^(.{200}).+", r"\1*", os.path.basename(own))
        return glob.glob(os.path.join(base, name, "**", "*.jsonl"), recursive=True)

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.claude_code.transcript import Transcript

        return (Transcript,)


HOST = ClaudeCode()
