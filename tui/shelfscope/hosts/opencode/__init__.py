"""OpenCode. docs/hosts.md gives its rules."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from shelfscope.hosts.common import file_part, server_part, xml_rows
from shelfscope.hosts.environment import Place
from shelfscope.hosts.opencode import settings, skills, start
from shelfscope.hosts.opencode.instructions import instruction_files
from shelfscope.hosts.protocol import Budget, Host, ListedRow, Prediction, Start
from shelfscope.prompts.attribution import Division
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.dialects import Declared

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

    def predict(self, place: Place) -> Prediction:
        layers = settings.layers(place)
        entries = (*skills.skills(place), *skills.agents(place))
        spent = Budget(None, sum(len(entry.listed) for entry in entries))
        programs, model = tuple(settings.programs(place)), start.model_of(place, merged(layers))
        return Prediction(
            entries, tuple(instruction_files(place)), spent, programs, tuple(layers), model or None
        )

    def skill_roots(self, place: Place) -> Sequence[str]:
        return list(skills.roots(place))

    def servers(self, place: Place) -> Declared:
        return settings.servers(place)

    def tool_name(self, server: ServerSpec, tool: str) -> str:
        return settings.clean(f"{server.label}_{tool}")

    def start(self, place: Place, url: str, scratch: str) -> Start:
        return start.start(place, url, scratch)

    def rows(self, text: Division) -> Iterable[ListedRow]:
        import html

        return [row._replace(location=html.unescape(row.location or "")) for row in xml_rows(text)]

    def frame(self, text: Division, seen: Prediction) -> None:
        for found in text.matches(_FILE):
            text.claim(*found.span(), file_part(found[1]))
        for found in text.matches(r'^  <server name="(.*)">\n(?s:.*?)^  </server>\n'):
            text.claim(*found.span(), server_part(seen, found[1]))

    def set_up_in(self, place: Place) -> Sequence[str]:
        return [
            *map(place.path, (".opencode", "opencode.json", "opencode.jsonc")),
            settings.user_folder(place),
        ]

    def run_files(self, place: Place, everywhere: bool = False) -> Sequence[str]:
        path = os.path.join(
            settings.user_folder(place, "DATA"), place.env.get("OPENCODE_DB") or "opencode.db"
        )
        return [path] if os.path.isfile(path) else []

    def last_used(self, place: Place) -> float:
        for path in self.run_files(place):
            from shelfscope.hosts.opencode.sessions import last_used

            return last_used(path, place.folder)
        return 0

    def run_formats(self) -> "Sequence[type[Reader]]":
        from shelfscope.hosts.opencode.sessions import Sessions

        return (Sessions,)


HOST = OpenCode()
