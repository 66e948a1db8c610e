"""Codex. docs/hosts.md gives its rules."""

import glob
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.core.jsontext import Record
from shelfscope.hosts.codex import budget, framing, settings, skills, start
from shelfscope.hosts.codex.instructions import instruction_files
from shelfscope.hosts.environment import Place
from shelfscope.hosts.protocol import Host, ListedRow, Prediction, Start
from shelfscope.prompts.attribution import Division
from shelfscope.prompts.request import Request
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.dialects import Declared

if TYPE_CHECKING:
    from shelfscope.runs.jsonl import Reader


class Codex(Host):
    """OpenAI's command-line agent."""

    title, program, skills_folder = settings.TITLE, "codex", ".agents/skills"
    search_tool, search_limit, search_keeps_order = "tool_search", 8, False
    version, rules_date = "0.177.3", "2026-12-26"
    bundled_folders = (".system",)

    def predict(self, place: Place) -> Prediction:
        layers = settings.layers(place)
        config = merged(layers)
        model = place.chosen_model(config.get("model"), budget.DEFAULT_MODEL)
        entries, spent = budget.apply_budget(place, skills.located_skills(place), config, model)
        entries += skills.agents(place)
        files, cuts = instruction_files(place, config)
        programs = tuple(settings.programs(place))
        return Prediction(
            tuple(entries),
            tuple(files),
            spent,
            programs,
            tuple(layers),
            model,
            findings=tuple(cuts),
        )

    def skill_roots(self, place: Place) -> Sequence[str]:
        return [root.path for root in skills.roots(place) if not (root.plugin and root.plugin.off)]

    def servers(self, place: Place) -> Declared:
        return settings.servers(place)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        return f"mcp__{framing.clean(server.label)}__{framing.clean(tool)}"

    def start(self, place: Place, url: str, scratch: str) -> Start:
        return start.start(place, url)

    def rows(self, text: Division) -> Iterable[ListedRow]:
        return framing.rows(text)

    def frame(self, text: Division, seen: Prediction) -> None:
        framing.frame(text, seen)

    def unnamed_tools(self, request: Request) -> Sequence[str]:
        return framing.deferred_servers(request)

    def search_call(self, asked: str, limit: int) -> tuple[str, Record]:
        return "tool_search", {"query": asked, "limit": limit}

    def search_results(self, body: Record) -> list[list[str]]:
        return framing.search_results(body)

    def set_up_in(self, place: Place) -> Sequence[str]:
        return [place.path(".codex"), settings.home(place)]

    def run_files(self, place: Place, everywhere: bool = False) -> Sequence[str]:
        pattern = os.path.join(
            glob.escape(settings.home(place)), "*sessions", "**", "rollout-*.jsonl*"
        )
        files = glob.glob(pattern, recursive=True)
        if everywhere or not files:
            return files
        from shelfscope.hosts.codex.rollout import started_in

        return [file for file in files if started_in(file) == place.folder]

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.codex.rollout import Rollout

        return (Rollout,)


HOST = Codex()
