"""The Host protocol, as Codex implements it."""

import glob
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.base.jsontext import Record
from shelfscope.hosts.codex import budget, framing, settings, skills, start, switches
from shelfscope.hosts.codex.instructions import instruction_files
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
from shelfscope.prompts.request import Request
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import DeclaredServers, ServerSpec

if TYPE_CHECKING:
    from shelfscope.runs.jsonl import Reader


class Codex(Host):
    """OpenAI's command-line agent."""

    title, program, skills_folder = settings.TITLE, "codex", ".agents/skills"
    search_tool, search_limit, search_keeps_order = "tool_search", 8, False
    version, rules_date = "0.177.3", "2026-12-26"
    bundled_folders, own_folders = (".system",), (".codex", ".agents")
    reading_tools = "read_file", "list_dir", "grep_files"
    planning_tools = ("update_plan",)
    shell_tools = (
        "exec_command",
        "exec",
        "shell",
        "shell_command",
        "local_shell",
        "local_shell_call",
    )
    user_agent = "^codex[_-]"
    npm_package, release_key = "@openai/codex", "cli_version"
    other_instruction_files, loads_nested_instructions = ("AGENTS.override.md",), False
    hook_events = (
        "PreToolUse", "PostToolUse", "PermissionRequest", "PreCompact", "PostCompact", "Stop",
        "SessionStart", "SessionEnd", "SubagentStart", "SubagentStop", "UserPromptSubmit",
        "Interrupt", "PreModelRequest",
    )  # fmt: skip
    settings_keys = (
        "mcp_servers", "skills", "features", "developer_instructions", "model_instructions_file",
        "project_doc_max_bytes", "project_doc_fallback_filenames",
    )  # fmt: skip
    ignored_server_files = tuple(
        f"{base}.codex/{name}.json" for base in ("", "~/") for name in ("mcp", "config")
    )
    server_advice = (
        "them under [mcp_servers] in .codex/config.toml",
        "them under [mcp_servers] in ~/.codex/config.toml",
    )

    def predict(self, host_env: HostEnvironment) -> Prediction:
        layers = settings.layers(host_env)
        config = merged(layers)
        model = host_env.chosen_model(config.get("model"), budget.DEFAULT_MODEL)
        entries, spent = budget.apply_budget(
            host_env, skills.located_skills(host_env), config, model
        )
        entries += skills.agents(host_env)
        files, cuts = instruction_files(host_env, config)
        programs = tuple(settings.programs(host_env))
        return Prediction(
            tuple(entries),
            tuple(files),
            spent,
            programs,
            tuple(layers),
            model,
            findings=tuple(cuts),
        )

    def skill_roots(self, host_env: HostEnvironment) -> Sequence[str]:
        return [
            root.path for root in skills.roots(host_env) if not (root.plugin and root.plugin.off)
        ]

    def servers(self, host_env: HostEnvironment) -> DeclaredServers:
        return settings.servers(host_env)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        return f"mcp__{framing.clean(server.label)}__{framing.clean(tool)}"

    def start(self, host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
        return start.start(host_env, url)

    def redirect(self, host_env: HostEnvironment, routing: Routing) -> Redirect:
        from shelfscope.hosts.codex.redirect import redirect

        return redirect(host_env, routing)

    def headless(self, host_env: HostEnvironment, message: str) -> StartPlan:
        start.refuse_what_beats_our_flags(host_env)
        args = ["exec", "--skip-git-repo-check", "--ephemeral", *host_env.args]
        args += ["-c", "mcp_optional_startup_grace_ms=15000", "-c", "notify=[]"]
        return StartPlan(
            [*args, *(["-m", host_env.model] if host_env.model else []), "--", message], {}
        )

    def switch(self, host_env: HostEnvironment, kind: str, name: str, file: str) -> Switch | None:
        return switches.switch(host_env, kind, name, file)

    def rows(self, text: SourceMap) -> Iterable[ListedRow]:
        return framing.rows(text)

    def frame(self, text: SourceMap, prediction: Prediction) -> None:
        framing.frame(text, prediction)

    def unnamed_tools(self, request: Request) -> Sequence[str]:
        return framing.deferred_servers(request)

    def search_call(self, asked: str, limit: int) -> tuple[str, Record]:
        return "tool_search", {"query": asked, "limit": limit}

    def search_results(self, body: Record) -> list[list[str]]:
        return framing.search_results(body)

    def set_up_in(self, host_env: HostEnvironment) -> Sequence[str]:
        return [host_env.path(".codex"), settings.home(host_env)]

    def run_files(self, host_env: HostEnvironment, everywhere: bool = False) -> Sequence[str]:
        pattern = os.path.join(
            glob.escape(settings.home(host_env)), "*sessions", "**", "rollout-*.jsonl*"
        )
        files = glob.glob(pattern, recursive=True)
        if everywhere or not files:
            return files
        from shelfscope.hosts.codex.rollout_folder import started_in

        return [file for file in files if started_in(file) == host_env.folder]

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.codex.rollout import Rollout

        return (Rollout,)


HOST = Codex()
