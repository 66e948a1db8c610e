"""A prompt divided into parts, with a status for every skill and tool."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from shelfscope.base.jsontext import Record, text_of
from shelfscope.base.text import size, tokens
from shelfscope.sources.entries import Entry, PartKind, Status
from shelfscope.sources.tools.definitions import ToolDoc

# What `Context.host` holds for the Catalog's own prompt.
CATALOG = "catalog"
# The name of a part of a system prompt that no file holds.
GENERATED = "generated at run time"


class Evidence(StrEnum):
    """How a context is known."""

    PREDICTED = "predicted"
    CAPTURED = "captured"
    RECORDED = "recorded"


class DescriptionLine(NamedTuple):
    """One line of a description in a tool's definition or an output schema, and its source."""

    # The JSON pointer to the whole description in the request's body.
    pointer: str
    # Which line of the description this is, counted from 0.
    row: int
    text: str
    source: str | None = None
    line: int | None = None


class Part(NamedTuple):
    """A stretch of a prompt, and where it came from."""

    kind: PartKind
    name: str
    # The file that it came from, or None for the prompt builder's own text.
    source: str | None
    text: str = ""
    # Such as "plugin kiln" or "server git".
    owner: str = ""
    # The estimated cost of an image or a file, whose `text` is only a label.
    media_tokens: int = 0
    # The line of `source` where the text starts, if it is known.
    line: int | None = None
    # The index of its block in the request, and the block's role.
    block: int | None = None
    role: str = ""
    # For a call or its result, the tool and what it acted on, such as "Read build.log".
    call: str = ""
    # In a recorded run, `source` and `line` are as they were then. This says that the user has
    # since changed or deleted that text, and `line_today` where it is now, if it has moved.
    edited: bool = False
    line_today: int | None = None
    # The JSON pointer to its block, tool or output schema in the request's body.
    pointer: str = ""
    # For a traced tool or output schema, each line of each description in it that is not blank.
    descriptions: tuple[DescriptionLine, ...] = ()
    # Other files and lines that define the same tool, if we cannot tell which one was used.
    also: tuple[tuple[str, int], ...] = ()
    # The lifetime that a cache mark at its end asks for, such as "5m".
    cache_mark: str = ""

    @property
    def is_definition(self) -> bool:
        """Whether this is a tool's JSON definition, and not a line of text that names a tool."""
        return self.kind is PartKind.TOOL and self.text.startswith("{")

    @property
    def is_users_own(self) -> bool:
        """Whether the text comes from one of the user's own files, or from one of their hooks."""
        # A server's source is only the file that starts it.
        has_file = self.source is not None and not self.owner.startswith("server ")
        return has_file or self.kind is PartKind.HOOK

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "descriptions": [each._asdict() for each in self.descriptions],
            "also": [{"source": source, "line": line} for source, line in self.also],
        }


class TokenScale(NamedTuple):
    """The tokens in a byte of one run's text. All its turns share it, so a text has one size."""

    # For the tools, the system prompt, and the files that a host adds to a message.
    standing: float
    messages: float
    results: float

    def tokens(self, parts: Sequence[Part]) -> int:
        total = 0.0
        for part in parts:
            per_byte = self.messages if part.kind is PartKind.MESSAGE else self.standing
            if part.role == "tool":
                per_byte = self.results
            # A turn's sizes count four bytes for each token of an image or a file.
            total += per_byte * (size(part.text) + 4 * part.media_tokens)
        return round(total)


class Context(NamedTuple):
    """What one prompt builder, the Catalog or a host, tells a model."""

    host: str
    title: str
    # The host's version. In a prediction, the version that our rules were checked against.
    version: str | None
    evidence: Evidence
    parts: tuple[Part, ...] = ()
    entries: tuple[Entry, ...] = ()
    model: str | None = None
    notes: tuple[str, ...] = ()
    # The folder that the prompt was built for. A diff shows paths relative to it.
    folder: str = ""
    # The tools of each manifest or server, in the order that it lists them.
    tool_lists: Mapping[str, tuple[ToolDoc, ...]] = MappingProxyType({})
    # The provider's own count for the request, or 0 if there is none.
    reported_tokens: int = 0
    # More for a diff to compare, by title: a request's settings, or text that is read on demand.
    extras: Mapping[str, str] = MappingProxyType({})
    # The file that each of the `extras` was read from, if it has one.
    files_of_extras: Mapping[str, str] = MappingProxyType({})
    # Whether it is from an agent that we know nothing about, so that no text is "the host's own".
    is_any_agent: bool = False
    # The user's home folder, whose hidden folders hold their personal files.
    home: str = ""
    # For a turn of a run, the scale that the provider's counts give.
    scale: TokenScale | None = None

    @property
    def is_catalog(self) -> bool:
        return self.host == CATALOG

    @property
    def bytes(self) -> int:
        return sum(size(part.text) for part in self.parts)

    @property
    def tokens(self) -> int:
        return self.reported_tokens or self.token_counter()(self.parts)

    def _estimate(self, parts: Sequence[Part]) -> int:
        media = sum(part.media_tokens for part in parts)
        return tokens(sum(size(part.text) for part in parts), self.model) + media

    def token_counter(self) -> Callable[[Sequence[Part]], int]:
        """The function that estimates the tokens of some of its parts."""
        return self.scale.tokens if self.scale else self._estimate

    @property
    def provenance(self) -> str:
        if self.is_catalog:
            return "built from the files, exactly as a model gets it"
        if self.evidence is Evidence.PREDICTED:
            return f"predicted, by the rules of {self.version}"
        if self.is_any_agent:
            return "as it was sent"
        return f"{self.evidence} from {self.version or self.title}"

    def moved(self, prefix: str, new_prefix: str) -> "Context":
        """The same context with its files under `new_prefix`. Hosts put paths in their text too."""

        start = re.compile(rf"{re.escape(prefix)}(?![\w-])")

        def at(text: str) -> str:
            return start.sub(lambda found: new_prefix, text)

        parts = (p._replace(source=p.source and at(p.source), text=at(p.text)) for p in self.parts)
        entries = (entry._replace(file=at(entry.file)) for entry in self.entries)
        files = {title: at(file) for title, file in self.files_of_extras.items()}
        return self._replace(parts=tuple(parts), entries=tuple(entries), files_of_extras=files)

    def to_json(self) -> dict[str, Any]:
        tokens_of = self.token_counter()
        return {
            "host": self.host,
            "version": self.version,
            "evidence": self.evidence,
            "model": self.model,
            "bytes": self.bytes,
            "tokens": self.tokens,
            "parts": [
                part.to_json() | {"bytes": size(part.text), "tokens": tokens_of([part])}
                for part in self.parts
            ],
            "entries": [entry.to_json() for entry in self.entries],
            "notes": list(self.notes),
            "folder": self.folder,
        }

    @classmethod
    def from_json(cls, saved: Record) -> "Context":
        """The inverse of `to_json`. Raises KeyError, TypeError or ValueError for another shape."""
        parts = (
            Part(
                PartKind(p["kind"]),
                str(p["name"]),
                text_of(p["source"]) or None,
                text_of(p["text"]),
            )
            for p in saved["parts"]
        )
        entries = (
            Entry(
                str(e["name"]), PartKind(e["kind"]), text_of(e["source"]), Status(e["status"]),
                shown=text_of(e["shown"]) or None,
            )
            for e in saved["entries"]
        )  # fmt: skip
        host, evidence = str(saved["host"]), Evidence(saved["evidence"])
        model, folder = text_of(saved.get("model")) or None, text_of(saved.get("folder"))
        return cls(host, host, None, evidence, tuple(parts), tuple(entries), model, folder=folder)
