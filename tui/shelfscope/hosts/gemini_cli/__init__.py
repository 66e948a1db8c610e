"""Gemini CLI. docs/hosts.md gives its rules."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.hosts.environment import Place
from shelfscope.hosts.gemini_cli import framing, settings, skills
from shelfscope.hosts.gemini_cli.instructions import instruction_files, system_prompt
from shelfscope.hosts.protocol import Budget, Host, ListedRow, Prediction, Start
from shelfscope.prompts.attribution import Division
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.dialects import Declared

if TYPE_CHECKING:
    from shelfscope.runs.jsonl import Reader


class GeminiCli(Host):
    """Google's command-line agent."""

    title, program, skills_folder = settings.TITLE, "gemini", ".agents/skills"
    version, rules_date = "0.72.0", "2026-12-26"
    skill_tool = "activate_skill"
    # With no model chosen, it first asks how hard the task is. This picks the larger model.
    side_answer = '{"complexity_reasoning": "-", "complexity_score": 100}'

    def predict(self, place: Place) -> Prediction:
        layers = settings.layers(place)
        entries = (*skills.skills(place), *skills.agents(place))
        for prompt in system_prompt(place):
            entries = tuple(skills.under_a_replaced_prompt(place, prompt, e) for e in entries)
        notes = []
        if not settings.is_trusted(place):
            notes.append(
                f"This is the folder once trusted. Until then {self.title} "
                "reads nothing of the project's."
            )
        return Prediction(
            entries,
            tuple(instruction_files(place)),
            Budget(None, sum(len(entry.listed) for entry in entries)),
            tuple(dict.fromkeys(settings.programs(place))),
            tuple(layers),
            place.chosen_model(place.env.get("GEMINI_MODEL"), merged(layers).get("model", "name"))
            or None,
            tuple(notes),
        )

    def skill_roots(self, place: Place) -> Sequence[str]:
        return [root for root, owner in skills.roots(place).items() if not (owner and owner.off)]

    def servers(self, place: Place) -> Declared:
        return settings.servers(place)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        name = "mcp_" + re.sub("[^A-Za-z0-9_.:-]", "_", f"{server.label}_{tool}").removeprefix(
            "mcp_"
        )
        return name if len(name) <= 63 else f"{name[:30]}...{name[-30:]}"

    def start(self, place: Place, url: str, scratch: str) -> Start:
        from shelfscope.hosts.gemini_cli.start import start

        return start(place, url, scratch)

    def rows(self, text: Division) -> Iterable[ListedRow]:
        return framing.rows(text)

    def frame(self, text: Division, seen: Prediction) -> None:
        framing.frame(text, seen)

    def set_up_in(self, place: Place) -> Sequence[str]:
        return [place.path(".gemini"), place.path("GEMINI.md"), settings.home(place)]

    def run_files(self, place: Place, everywhere: bool = False) -> Sequence[str]:
        import hashlib

        store = glob.escape(os.path.join(settings.home(place), "tmp"))
        # Older releases name a project's folder by the hash of its path.
        own = [
            settings.history_folder(place) or "-",
            hashlib.sha256(os.fsencode(place.folder)).hexdigest(),
        ]
        names = ["*"] if everywhere else [glob.escape(os.path.basename(path)) for path in own]
        patterns = [os.path.join(store, name, "chats", "**", "*.json*") for name in names]
        return [file for pattern in patterns for file in glob.glob(pattern, recursive=True)]

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.gemini_cli.chat import Chat

        return (Chat,)


HOST = GeminiCli()
