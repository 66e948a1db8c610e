"""Everything one run can reach, and what the model is told of it."""

import json
import threading
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol, Self

from shelfscope.base.errors import invalid, nearest
from shelfscope.base.text import count, size
from shelfscope.catalog import index
from shelfscope.catalog.door_definitions import DOORS, NAMESPACED_DOORS
from shelfscope.catalog.entries import CatalogEntry, SkillPin, ToolMeta, check_entry, check_tool
from shelfscope.catalog.index import Index, Listed
from shelfscope.catalog.modes import Mode, matcher
from shelfscope.catalog.namespaces import FLAT, NAMESPACED, Find, Namespaces
from shelfscope.catalog.search.ranking import MOST_HITS, Hit, Keywords
from shelfscope.catalog.values import Expansion, Said, SkillAt, ToolCall, ToolDef

RANKINGS = ("bm25", "keywords", "hybrid")
_one_build = threading.Lock()
_CALL_SHAPE = 'Send {"name": "<tool>", "args": {...}}.'


class Settings(NamedTuple):
    """What `[catalog]` in shelfscope.toml can change."""

    ceiling: int = index.DORMANT_INDEX_CEILING
    hint_bytes: int = index.HINT_BYTES
    ranking: str = "bm25"
    header: str = (
        "Catalog: all else that this run can reach. `read` an entry before you rely on it."
    )
    index_header: str = index.INDEX_HEADER
    dev_disclosure: str = "This setup can be changed; read `dev` before you change it."
    dev_text: str = (
        "Skills are SKILL.md files, tools are defined in manifests, and shelfscope.toml chooses "
        "among them. Start each description with what the entry does: only its first sentence "
        "reaches the index. After an edit, run `shelfscope check` and `shelfscope diff`."
    )
    rules: str = FLAT
    model: str = ""

    @property
    def doors(self) -> Mapping[str, ToolMeta]:
        return NAMESPACED_DOORS if self.rules == NAMESPACED else DOORS

    @property
    def least_ceiling(self) -> int:
        """The smallest ceiling that holds the index's header and its count."""
        return size(self.index_header) + 1 + size(index.more_line(1))


_DEFAULTS = Settings()


class Admitted(NamedTuple):
    """By name. `carried` names skills, and `labels` gives the namespace of a server's tools."""

    tools: Mapping[str, ToolMeta]
    skills: Mapping[str, CatalogEntry]
    carried: Collection[str]
    labels: Mapping[str, str]


class Lookup(NamedTuple):
    """The answer of `describe`. `hits` is empty unless it searched; `exact` is what it matched."""

    text: str
    hits: tuple[Hit, ...] = ()
    exact: str | None = None


class Ranking(Protocol):
    """Finds the entries that best answer some words."""

    def search(self, asked: str, limit: int) -> list[Hit]: ...


@lru_cache(maxsize=1)
def _ranking(name: str, model: str, entries: tuple[Listed, ...]) -> Ranking:
    """Cached, because a change of mode or of a skill's body leaves the searched text as it was."""
    if name == "keywords":
        return Keywords(entries)
    if name == "hybrid" and model:
        from shelfscope.catalog.search.hybrid import Hybrid

        return Hybrid(entries, model)
    from shelfscope.catalog.search.bm25 import Bm25

    return Bm25(entries)


class CatalogView:
    """What the model gets from a Catalog. It has no way to change, so threads may share it."""

    def __init__(self, settings: Settings = _DEFAULTS) -> None:
        self.settings = settings
        self._tools: dict[str, ToolMeta] = {}
        self._skills: dict[str, CatalogEntry] = {}
        self._carried: set[str] = set()
        self._labels: dict[str, str] = {}
        self._mode: Mode | None = None
        self._is_core = matcher(())

    @classmethod
    def holding(cls, settings: Settings, admitted: Admitted, mode: Mode | None) -> Self:
        """Entries that were checked as their files were read. It keeps copies of the mappings."""
        view = cls(settings)
        view._tools, view._skills = dict(admitted.tools), dict(admitted.skills)
        view._carried, view._labels = set(admitted.carried), dict(admitted.labels)
        view._mode, view._is_core = mode, matcher(mode.core if mode else ())
        return view

    @classmethod
    def copy_of(cls, other: "CatalogView") -> Self:
        """The same entries and mode. No later change to one reaches the other."""
        admitted = Admitted(other._tools, other._skills, other._carried, other._labels)
        return cls.holding(other.settings, admitted, other._mode)

    def __repr__(self) -> str:
        held = f"{count(len(self._tools), 'tool')}, {count(len(self._skills), 'skill')}"
        return f"<{type(self).__name__}: {held}, mode {self._mode and self._mode.name}>"

    @property
    def namespaces(self) -> Namespaces | None:
        """None under the rules of 0.0.12."""
        return Namespaces(self._labels) if self.settings.rules == NAMESPACED else None

    @property
    def doors(self) -> Mapping[str, ToolMeta]:
        return self.settings.doors

    def holds(self, kind: str, name: str) -> bool:
        return name in (self._tools if kind == "tool" else self._skills)

    @cached_property
    def listed(self) -> tuple[Listed, ...]:
        """The tools, then the skills. Python's order of strings is the order of their UTF-8."""
        tools = [self._tools[name] for name in sorted(self._tools)]
        skills = [self._skills[name] for name in sorted(self._skills)]
        return (
            *(Listed("tool", tool.name, tool.disclosure, tool.schema) for tool in tools),
            *(Listed("skill", skill.name, skill.disclosure) for skill in skills),
        )

    @cached_property
    def core_names(self) -> tuple[str, ...]:
        """The admitted tools in the mode's core, in name order."""
        return tuple(sorted(filter(self._is_core, self._tools)))

    @cached_property
    def index(self) -> Index:
        core = set(self.core_names)
        dormant = [e for e in self.listed if e.kind == "skill" or e.name not in core]
        settings = self.settings
        if self.namespaces:
            dormant = self.namespaces.index_entries(dormant)
        return index.pack(dormant, settings.index_header, settings.ceiling, settings.hint_bytes)

    @cached_property
    def ranking(self) -> Ranking:
        if self.namespaces and self.settings.ranking == "keywords":
            return Find(self.listed, self.namespaces)
        with _one_build:
            return _ranking(self.settings.ranking, self.settings.model, self.listed)

    def tool(self, name: str) -> ToolMeta | None:
        return self._tools.get(name)

    def is_core(self, name: str) -> bool:
        return name in self._tools and bool(self._is_core(name))

    def tool_defs(self) -> list[ToolDef]:
        """The admitted tools in the mode's core, in name order."""
        return [ToolDef.of(self._tools[name]) for name in self.core_names]

    def skill_pins(self) -> list[SkillPin]:
        """The name and hash of each admitted skill that has a hash, in name order."""
        skills = (self._skills[name] for name in sorted(self._skills))
        return [SkillPin(skill.name, skill.hash) for skill in skills if skill.hash is not None]

    def expand(self, name: str) -> Expansion | None:
        """What `read` opens for a skill, for `mode:<current>` or for `dev`."""
        if skill := self._skills.get(name):
            if name in self._carried:
                return Said(skill.expansion)
            return SkillAt(skill.expansion, skill.package)
        text = self._built_in_text(name)
        return None if text is None else Said(text)

    def _built_in_text(self, name: str) -> str | None:
        if self._mode and name == f"mode:{self._mode.name}":
            return self._mode.text
        return self.settings.dev_text if name == "dev" else None

    def preamble(self) -> str:
        """The Resident segment up to the dormant index."""
        mode = f"- mode:{self._mode.name}: {self._mode.disclosure}\n" if self._mode else ""
        return f"{self.settings.header}\n{mode}- dev: {self.settings.dev_disclosure}\n"

    def render(self) -> str:
        """The Resident segment: the Catalog's text in the system prompt."""
        return self.preamble() + self.index.text

    def describe(self, asked: str) -> str:
        """What the model gets from the `describe` door."""
        return self.look_up(asked).text

    def look_up(self, asked: str) -> Lookup:
        asked = asked.strip()
        if tool := self._tools.get(asked):
            door = "`tool` with the op `run`" if self.namespaces else "`call`"
            how = f'Run it through {door}, with the name "{asked}" and your arguments as `args`.'
            if self.is_core(asked):
                how = "It is in your tool list: run it directly."
            text = f"tool {asked}\n{tool.disclosure}\nInput schema: {tool.schema}\n{how}"
            return Lookup(text, exact=asked)
        if skill := self._skills.get(asked) or self._skills.get(asked.removeprefix("skill ")):
            how = f'Open it with `read`, by the path "{skill.name}".'
            label = index.label("skill", skill.name)
            return Lookup(f"{label}\n{skill.disclosure}\n{how}", exact=label)
        built_in = self._built_in_text(asked)
        if built_in is not None:
            return Lookup(built_in, exact=asked)
        return self.search(asked)

    def search(self, asked: str) -> Lookup:
        hits = tuple(self.ranking.search(asked, MOST_HITS))
        if not hits:
            return Lookup("Nothing matches. Try other words, or a name from the Catalog.")
        if self.namespaces:
            lines = self.namespaces.listing((hit.entry for hit in hits), self.settings.hint_bytes)
            return Lookup(
                lines + "Give the op `detail` one of these names to get its full guide.", hits
            )
        lines = "".join(index.hinted_line(hit.entry, self.settings.hint_bytes) for hit in hits)
        return Lookup(lines + "Give `describe` one of these names to get its full guide.", hits)

    def resolve_call(self, call: ToolCall) -> ToolCall:
        """The call that `call {name, args}` stands for, under the outer id."""
        from shelfscope.catalog.schema.arguments import check_fit

        outer = call.args if isinstance(call.args, dict) else {}
        name, args = outer.get("name"), outer.get("args", {})
        if not isinstance(name, str):
            raise invalid("resolve a call", "it has no `name` that is a string", _CALL_SHAPE)
        if not isinstance(args, dict):
            raise invalid(f"call {name}", "`args` is not an object", _CALL_SHAPE)
        if name == "call" and not self.namespaces:
            raise invalid("call call", "`call` cannot run itself", "Name the tool that you want.")
        tool = self._tools.get(name)
        if tool is None:
            door = "`tool` with the op `find`, and" if self.namespaces else "`describe` with"
            recovery = f"Use {door} a few words to find the tool's name."
            if name in self._skills:
                recovery = f"That is a skill: open it with `read`, by the path {name!r}."
            close = nearest(name, self._tools.keys() - {"call"})
            raise invalid("resolve a call", f"no tool is named {name!r}", recovery, close)
        inner = ToolCall(call.id, name, args)
        inner.action()
        check_fit(name, tool.schema, args)
        return inner


class Catalog(CatalogView):
    """Admit tools and skills, set a mode, and ask what the model gets."""

    def admit_tool(self, meta: ToolMeta) -> None:
        """Refuses a blank disclosure, and a name that is taken."""
        check_tool(meta)
        if meta.name in self._tools:
            subject = f"the name {meta.name!r} is taken"
            raise invalid("admit a tool", subject, "Rename one of the two tools.")
        # Copy the schema, because the caller may change it later.
        self._tools[meta.name] = replace(meta, params=json.loads(json.dumps(meta.params)))
        self._changed()

    def admit_skill(self, entry: CatalogEntry) -> None:
        """Admit a skill kept inside the workspace: `expansion` is its address."""
        check_entry("skill", entry.name, entry.disclosure)
        if entry.name in self._skills:
            subject = f"the name {entry.name!r} is taken"
            raise invalid("admit a skill", subject, "Rename one of the two skills.")
        self._skills[entry.name] = entry
        self._changed()

    def admit_carried_skill(self, entry: CatalogEntry) -> None:
        """Admit a skill from outside the workspace: `expansion` is the document's text."""
        self.admit_skill(entry)
        self._carried.add(entry.name)

    def set_mode(self, mode: Mode) -> None:
        """A run is in one mode, which says which tools are sent in full."""
        self._mode = mode
        self._is_core = matcher(mode.core)
        self._changed()

    def _changed(self) -> None:
        for derived in ("listed", "core_names", "index", "ranking"):
            self.__dict__.pop(derived, None)
