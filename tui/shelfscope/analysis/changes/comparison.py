"""The answer of `diff`: what changed for each prompt builder, and what could not be compared."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shelfscope.analysis.changes.change import Change, Section, sections_text
from shelfscope.analysis.changes.word_diff import as_lines
from shelfscope.base.text import one_line
from shelfscope.hosts import registry
from shelfscope.prompts.context import CATALOG

# The names under which `changes` holds whole files, beside the Catalog and the hosts.
RECORDED, DEFINITIONS = "recorded prompts", "other agents, skills and commands"


class NotCompared(NamedTuple):
    """Something that may change what a model is told, but whose effect is not known."""

    file: str
    reason: str


@dataclass(frozen=True)
class Comparison:
    """`main` gives the top-level JSON keys. `changes` are those that the text shows, by builder."""

    main: Change
    changes: Mapping[str, Change]
    not_compared: tuple[NotCompared, ...] = ()
    # What was compared, as a sentence.
    scope: str = ""
    # Further keys for the JSON.
    facts: Mapping[str, object] = field(default_factory=dict)
    # The files that differ, but are in no prompt that was compared.
    other_files: tuple[str, ...] = ()

    @property
    def has_changed(self) -> bool:
        return any(self.changes.values())

    @property
    def passes(self) -> bool:
        """Whether something was compared, nothing in it changed, and no effect is unknown."""
        return bool(self.changes) and not self.has_changed and not self.not_compared

    @property
    def outcome(self) -> str:
        if self.has_changed:
            return "changed"
        return "unchanged" if self.passes else "not-compared"

    def headline(self) -> str:
        if self.has_changed:
            return "What changed for the model"
        if not self.changes:
            return "Nothing could be compared"
        if self.not_compared or self.other_files:
            return "No change in what was compared"
        return "Nothing changed for the model"

    def sections(self) -> list[Section]:
        """A section that several builders share is shown once, under all their names."""
        owners = defaultdict(list)
        for name, change in self.changes.items():
            for section in change.sections() if change else ():
                owners[section].append(_title(name))
        is_named = len(self.changes) > 1 or (self.changes.keys() & registry.names())
        sections = [
            (f"{title} ({', '.join(names)})" if is_named else title, pieces)
            for (title, pieces), names in owners.items()
        ]
        unknown = as_lines(one_line(f"{file}: {reason}") for file, reason in self.not_compared)
        return [*sections, *[("Not compared", unknown)] * bool(unknown)]

    def text(self) -> str:
        blocks = [] if self.has_changed else [f"{self.headline()}.\n"]
        blocks += [sections_text(self.sections()), self.scope and f"{self.scope}\n"]
        return "\n".join(filter(None, blocks))

    def to_json(self) -> dict[str, Any]:
        hosts = [(name, c) for name, c in self.changes.items() if name in registry.names()]
        return self.main.to_json() | {
            # A script that reads only this key must not take "unknown" for "unchanged".
            "changed": not self.passes,
            "outcome": self.outcome,
            "other_files": list(self.other_files),
            "hosts": [{"host": name, **change.to_json()} for name, change in hosts],
            "not_compared": [row._asdict() for row in self.not_compared],
            **self.facts,
        }


def _title(name: str) -> str:
    if name in registry.names():
        return registry.title(name)
    return "the Catalog" if name == CATALOG else name


def scope_of(names: Mapping[str, object]) -> str:
    """The sentence that says which builders were compared."""
    if not names:
        return (
            "No Catalog and no host is set up here, and no recorded prompt comes from these files. "
            "Record your agent once with `shelfscope record -- COMMAND`, or add --host NAME."
        )
    return f"Compared for {', '.join(map(_title, names))}."
