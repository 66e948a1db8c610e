"""What changed in each entry, and in their order, whether or not the prompt shows it."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from shelfscope.analysis.changes.places import Place
from shelfscope.analysis.changes.schemas import SchemaChange, schema_changes
from shelfscope.analysis.changes.word_diff import Piece, abridged, as_lines, marked, words_diff
from shelfscope.base.findings import shown
from shelfscope.base.text import count
from shelfscope.prompts.context import Context
from shelfscope.sources.entries import Entry
from shelfscope.sources.tools.definitions import ToolDoc


def schema_of(entry: Entry | None) -> str:
    """The text of a tool's schema. Anything else has none."""
    return (
        entry.doc.tool.schema if entry and isinstance(entry.doc, ToolDoc) and entry.doc.tool else ""
    )


class EntryChange(NamedTuple):
    """An entry that was added, removed or edited. `root` is the workspace of its file."""

    old: Entry | None
    new: Entry | None
    root: str

    @property
    def entry(self) -> Entry:
        entry = self.new or self.old
        assert entry
        return entry

    @property
    def descriptions(self) -> tuple[str, str]:
        return self.old.disclosure if self.old else "", self.new.disclosure if self.new else ""

    def schema(self) -> list[SchemaChange]:
        old, new = schema_of(self.old), schema_of(self.new)
        return schema_changes(json.loads(old), json.loads(new)) if old and new else []

    @property
    def place(self) -> Place:
        return Place(shown(self.entry.file, self.root), (self.entry.line,))

    @property
    def title(self) -> str:
        what = "" if self.old and self.new else " is new" if self.new else " is gone"
        if self.entry.kind == "tool" and not self.new:
            what += " (breaks old calls)"
        return self.entry.label + what

    def pieces(self) -> Iterator[Piece]:
        old, new = self.descriptions
        if old != new:
            yield from abridged([*words_diff(old, new), ("same", "\n")])
        yield from as_lines(map(str, self.schema()))
        if old == new and not self.schema():
            yield from as_lines(["Its definition is written differently."])

    def to_json(self) -> dict[str, Any]:
        old, new = self.descriptions
        schema = self.schema()
        return {
            "name": self.entry.name,
            "kind": self.entry.kind,
            "old": old if self.old else None,
            "new": new if self.new else None,
            "description_diff": marked(tuple(words_diff(old, new))) if old != new else "",
            "schema": [change._asdict() for change in schema],
            "breaks": any(c.breaks for c in schema) or (self.entry.kind == "tool" and not self.new),
        }


def reorderings(old: Context, new: Context) -> Iterator[str]:
    """A sentence for each list of tools whose order changed."""
    before, after = old.tool_lists, new.tool_lists
    if len(before) == len(after) == 1:
        before = dict(zip(after, before.values(), strict=True))
    for where, tools in after.items():
        earlier = before.get(where, tools)
        if earlier is tools:
            continue
        both = {doc.name for doc in tools} & {doc.name for doc in earlier}
        kept = [[doc for doc in side if doc.name in both] for side in (earlier, tools)]
        for was, now in zip(*kept, strict=False):
            if was.name != now.name:
                yield (
                    f"The same {count(len(both), 'tool')} changed order: "
                    f"{where}:{now.line} is now {now.name}, was "
                    f"{was.name}. A host that sends the list as given "
                    "loses its cache from that tool on."
                )
                break
