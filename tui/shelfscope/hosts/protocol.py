"""What every host can tell."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shelfscope.sources.skills import SkillDoc

if TYPE_CHECKING:
    from shelfscope.runs.jsonl import Reader


class Status(StrEnum):
    """What a host makes of an entry."""

    WHOLE = "whole"
    CUT = "cut"
    NAME_ONLY = "name only"
    LEFT_OUT = "left out"
    AT_RISK = "at risk"


class Fate(NamedTuple):
    """What becomes of one skill. `lost` is the text that the model does not get."""

    status: Status
    lost: str = ""
    note: str = ""


class SkillListing(NamedTuple):
    """`needed` is what every skill in full would take. `fates` are by the skill's file."""

    budget: int
    needed: int
    unit: str
    fates: Mapping[str, Fate]


class Host(Protocol):
    """A program that builds a model's prompt. Its folder gives one of these as `HOST`."""

    title: str
    rules_date: str

    def list_skills(self, skills: Sequence[SkillDoc], window: int | None) -> SkillListing:
        """`skills` run from the strongest shelf to the weakest, and may share names."""

    def run_formats(self) -> "Sequence[type[Reader]]":
        """The readers of the runs that it records."""
        return ()


def cut_at(text: str, characters: int, note: str) -> Fate:
    """The fate of a text of which only the start is kept."""
    if characters >= len(text):
        return Fate(Status.WHOLE)
    if characters:
        return Fate(Status.CUT, text[characters:], note)
    return Fate(Status.NAME_ONLY, text, note)


def unless_malformed(skill: SkillDoc, fate: Fate) -> Fate:
    """Files cannot say how lenient a host's parser is."""
    codes = ("lenient-yaml", "text-above-front-matter", "repeated-key")
    if fate.status is Status.LEFT_OUT or not any(f.code in codes for f in skill.findings):
        return fate
    note = "its front matter is malformed, so the whole skill may be dropped"
    return Fate(Status.AT_RISK, fate.lost, note)
