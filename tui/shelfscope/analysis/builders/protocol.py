"""What every prompt builder can tell. Each view is written once, against this."""

from typing import NamedTuple, Protocol

from shelfscope.base.findings import Finding
from shelfscope.prompts.context import Context


class Match(NamedTuple):
    """One hit of a search. A host gives only the name."""

    name: str
    score: float | None = None
    # Where the score came from: each word of the query, with the points that it gave.
    parts: tuple[tuple[str, float], ...] = ()

    def to_json(self) -> dict[str, object]:
        if self.score is None:
            return {"name": self.name}
        return {"name": self.name, "score": self.score, "parts": dict(self.parts)}


class SearchResult(NamedTuple):
    """What the model would get, and the hits in it, best first."""

    text: str
    matches: tuple[Match, ...]


class PromptBuilder(Protocol):
    """Anything that turns files into a prompt. Each instance stands for one state of the files."""

    @property
    def context(self) -> Context:
        """The prompt, with each part's source and each entry's status."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What is wrong with the files, as this builder reads them."""

    def search(self, asked: str) -> SearchResult:
        """What its tool search gives. Raises an AxError if it has none."""

    def shown(self, path: str) -> str:
        """A file's path as it is shown to the user."""
