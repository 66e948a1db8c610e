"""What is known of a skill's file once it is read."""

from typing import NamedTuple

from shelfscope.base.findings import Finding
from shelfscope.catalog.entries import CatalogEntry


class Contents(NamedTuple):
    """`named` holds each file with the first line that names it. If `is_usual`, every host reads
    the skill alike, provided that it loaded with no finding."""

    findings: tuple[Finding, ...] = ()
    named: tuple[tuple[str, int], ...] = ()
    is_usual: bool = False


class SkillDoc(NamedTuple):
    """A skill file as it was read. `entry` is None if it is refused, and `findings[0]` says why.

    `description`, `when_to_use` and `for_model` are the front matter's, which other hosts read.
    """

    name: str
    file: str
    line: int
    entry: CatalogEntry | None
    carried: bool
    findings: tuple[Finding, ...]
    size: int = 0
    description: str = ""
    when_to_use: str = ""
    for_model: bool = True

    @property
    def disclosure(self) -> str:
        return self.entry.disclosure if self.entry else ""
