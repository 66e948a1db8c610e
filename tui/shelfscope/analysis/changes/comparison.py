"""The answer of `diff`: what changed for each prompt builder, and what could not be compared."""

from collections import defaultdict
from collections.abc import Callable, Mapping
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
    # The hosts among `changes` that were compared, but that the user does not use.
    unused_hosts: frozenset[str] = frozenset()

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

    @property
    def changes_shown(self) -> dict[str, Change]:
        """The changes without those of unused hosts, unless that would hide all that changed."""
        used = {name: c for name, c in self.changes.items() if name not in self.unused_hosts}
        if self.has_changed and not any(used.values()) and not self._edits_for_unused_hosts(used):
            return dict(self.changes)
        return used

    def _edits_for_unused_hosts(self, shown: Mapping[str, Change]) -> list[Section]:
        """The edits to the files that only unused hosts read. A teammate may use one of those."""
        files = {e.place.file for change in shown.values() for e in change.edits() if e.place}
        sections: list[Section] = []
        for name, change in self.changes.items():
            edits = [] if name in shown else change.edits()
            placed = [(e.place.file, e) for e in edits if e.place and e.place.file not in files]
            files.update(file for file, _ in placed)
            sections += (edit.section() for _, edit in placed)
        return [(f"{title} (for hosts that you do not use)", pieces) for title, pieces in sections]

    def sections(self) -> list[Section]:
        """The edits, then their effects, then the sizes.

        A section that several builders share is shown once, under all their names.
        """
        shown = self.changes_shown
        is_named = len(shown) > 1 or (shown.keys() & registry.names())

        def of_all(sections_of: Callable[[Change], list[Section]]) -> list[Section]:
            owners = defaultdict(list)
            for name, change in shown.items():
                for section in sections_of(change) if change else ():
                    owners[section].append(_title(name))
            return [
                (f"{title} ({', '.join(names)})" if is_named else title, pieces)
                for (title, pieces), names in owners.items()
            ]

        sections = [
            *of_all(Change.edit_sections),
            *self._edits_for_unused_hosts(shown),
            *of_all(Change.effect_sections),
            *of_all(Change.size_sections),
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
