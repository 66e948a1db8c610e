"""The Catalog of sprawling 0.0.13: one door, and one line of the index for each namespace."""

import heapq
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from shelfscope.base.jsontext import dig, record_of, text_of
from shelfscope.base.text import size
from shelfscope.catalog import index
from shelfscope.catalog.index import Listed
from shelfscope.catalog.search.ranking import Hit

FLAT, NAMESPACED = RULES = ("0.0.12", "0.0.13")
RESERVED = ("computer", "media", "record", "skill", "sprawling", "web")
# 177 bytes with its LF, as the runtime's is, so that cuts fall in the same places.
INDEX_HEADER = (
    "More waits here, a line for each namespace and skill. Use "
    "`tool` to `list` them, `find` by a few "
    "words, get the `detail` of one, or `run` any tool; `read` opens a listed skill."
)
_LIST_BYTES = 4096
_SKILLS = "guides that `read` opens"


class Namespaces:
    """`labels` gives the namespace of each tool that has a server. The others are the runtime's."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = labels

    def of(self, entry: Listed) -> str:
        return "skill" if entry.kind == "skill" else self._labels.get(entry.name, "sprawling")

    def unprefixed(self, entry: Listed) -> str:
        has_prefix = entry.kind == "tool" and entry.name in self._labels
        return entry.name[len(self._labels[entry.name]) + 1 :] if has_prefix else entry.name

    def grouped(self, entries: Iterable[Listed]) -> dict[str, list[Listed]]:
        groups = defaultdict(list)
        for entry in entries:
            groups[self.of(entry)].append(entry)
        return groups

    def index_entries(self, dormant: Sequence[Listed]) -> list[Listed]:
        """The namespaces in byte order, then that of the skills, then each skill."""
        groups = self.grouped(dormant)
        skills = groups.pop("skill", [])
        lines = [
            Listed("tool", f"{name} ({len(tools)})", ", ".join(sorted(map(self.unprefixed, tools))))
            for name, tools in sorted(groups.items())
        ]
        return [
            *lines,
            *[Listed("tool", f"skill ({len(skills)})", _SKILLS)] * bool(skills),
            *skills,
        ]

    def listing(self, entries: Iterable[Listed], hint_bytes: int) -> str:
        """Entries under their namespaces. Past 4,096 bytes, all of them lose their hints."""
        groups = self.grouped(entries)

        def written(line: Callable[[Listed], str]) -> str:
            return "".join(
                f"{name}:\n" + "".join(map(line, group)) for name, group in groups.items()
            )

        hinted = written(lambda entry: index.hinted_line(entry, hint_bytes))
        return hinted if size(hinted) <= _LIST_BYTES else written(index.bare_line)


class Find:
    """A word scores its best: 8 as the name, 4 as its start, 2 inside it, 1 in the text."""

    def __init__(self, entries: Sequence[Listed], namespaces: Namespaces) -> None:
        self._rows = []
        for entry in entries:
            parameters = record_of(json.loads(entry.schema or "{}").get("properties"))
            texts = [
                entry.disclosure,
                *parameters,
                *(text_of(dig(p, "description")) for p in parameters.values()),
            ]
            self._rows.append(
                (
                    entry,
                    entry.label.lower(),
                    (
                        entry.label if entry.kind == "skill" else namespaces.unprefixed(entry)
                    ).lower(),
                    "\n".join(texts).lower(),
                )
            )

    def search(self, asked: str, limit: int) -> list[Hit]:
        words, hits = re.findall(r"\w+", asked.lower()), []
        for entry, name, short, text in self._rows:
            scored = ((word, _points(word, name, short, text)) for word in words)
            parts = tuple(part for part in scored if part[1])
            if parts:
                hits.append(Hit(entry, sum(points for _, points in parts), parts))
        return heapq.nsmallest(limit, hits, key=lambda hit: (-hit.score, hit.entry.label))


def _points(word: str, name: str, short: str, text: str) -> int:
    if word in (name, short):
        return 8
    if name.startswith(word) or short.startswith(word):
        return 4
    return 2 if word in name else int(word in text)
