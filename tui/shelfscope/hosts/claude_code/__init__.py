"""Claude Code. docs/hosts.md gives its rules."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.core.jsontext import Record
from shelfscope.hosts.claude_code import budget, framing, servers, settings, skills, start
from shelfscope.hosts.claude_code.instructions import history_folder, instruction_files
from shelfscope.hosts.environment import Place
from shelfscope.hosts.protocol import Host, ListedRow, Prediction, Start
from shelfscope.prompts.attribution import Division
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.dialects import Declared

if TYPE_CHECKING:
    from shelfscope.runs.jsonl import Reader


class ClaudeCode(Host):
    """Anthropic's command-line agent."""

    title, program, skills_folder = settings.TITLE, "claude", ".claude/skills"
    search_tool = "ToolSearch"
    version, rules_date = "2.1.358", "2026-12-26"

    def predict(self, place: Place) -> Prediction:
        layers = settings.layers(place)
        defaults = settings.variables(place).get("ANTHROPIC_MODEL"), merged(layers).get("model")
        model = place.chosen_model(*defaults, budget.DEFAULT_MODEL)
        entries, spent = budget.apply_budget(place, skills.skills_and_commands(place), model)
        entries += skills.agents(place)
        programs = tuple(dict.fromkeys(settings.programs(place)))
        return Prediction(
            tuple(entries), tuple(instruction_files(place)), spent, programs, tuple(layers), model
        )

    def skill_roots(self, place: Place) -> Sequence[str]:
        loaded = [plugin for plugin in settings.plugins(place) if not plugin.off]
        of_plugins = [root for plugin in loaded for root in skills.plugin_roots(place, plugin)]
        return [*skills.folders(place, "skills"), *of_plugins]

    def servers(self, place: Place) -> Declared:
        return servers.declared(place)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        return f"mcp__{servers.clean(server.label)}__{servers.clean(tool)}"

    def search_call(self, asked: str, limit: int) -> tuple[str, Record]:
        return self.search_tool, {"query": asked, "max_results": limit}

    def search_results(self, body: Record) -> list[list[str]]:
        return framing.search_results(body)

    def start(self, place: Place, url: str, scratch: str) -> Start:
        return start.start(place, url, scratch)

    def rows(self, text: Division) -> Iterable[ListedRow]:
        return framing.rows(text)

    def frame(self, text: Division, seen: Prediction) -> None:
        framing.frame(text, seen)

    def set_up_in(self, place: Place) -> Sequence[str]:
        return [
            *map(place.path, (".claude", "CLAUDE.md", ".mcp.json")),
            settings.config_folder(place),
        ]

    def run_files(self, place: Place, everywhere: bool = False) -> Sequence[str]:
        own = history_folder(place, place.folder)
        # The name of a long path's folder is cut, and ends with a hash.
        base = glob.escape(os.path.dirname(own))
        name = "*" if everywhere else re.sub(r"^(.{200}).+", r"\1*", os.path.basename(own))
        return glob.glob(os.path.join(base, name, "**", "*.jsonl"), recursive=True)

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.claude_code.skimming import SkimmableTranscript

        return (SkimmableTranscript,)


HOST = ClaudeCode()
