"""Descriptions that a model cannot pick by: too vague, or too like another's."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from zlib import crc32

from shelfscope.base.findings import Finding, Severity, shown
from shelfscope.base.text import clip
from shelfscope.catalog.search.terms import STOP_WORDS, terms
from shelfscope.sources.skills.doc import SkillDoc

_EMPTY_WORDS = """
    anything appropriate asked asks assist assistance assistant basic code common data description
    different documents done everything files fixme general generic goes good handles help helper
    helpful helping job kinds lots manages many misc miscellaneous necessary need needed operations
    placeholder processes project provides purpose relevant required several skill something stuff
    support tasks tbd things todo tool use used useful user utilities utility variety various want
    whatever whenever work works agent claude describe insert replace
"""
# Each of these cancels one word that would otherwise say something, as in "Misc db stuff".
_FILLERS = "misc miscellaneous stuff things various whatever"
_ALIKE = 0.75
# A description's words lie on a ring, by their hashes. Two descriptions are compared only if the
# same three words follow one of eight fixed points, and then only with a few others. That keeps
# the time linear, and misses about 1 in 100 of the pairs that are only just alike.
_POINTS = range(0, 2**32, 2**29)
_FEW_WORDS, _MOST_COMPARED = 12, 4

# The hashes of a text's words, in order and each once.
_Words = tuple[int, ...]
_Described = tuple[SkillDoc, _Words]


def _hashes(text: str) -> set[int]:
    """A word counts as the same with a last `s` or without."""
    return {crc32(word.removesuffix("s").encode()) for word in terms(text) if word != "s"}


_STOP_HASHES = _hashes(" ".join(STOP_WORDS))


@lru_cache(maxsize=32_768)
def _words(text: str) -> _Words:
    return tuple(sorted(_hashes(text) - _STOP_HASHES))


def _signatures(words: _Words) -> set[_Words]:
    ring, length = words + words[:3], len(words)
    starts = {bisect(words, point) for point in _POINTS}
    signatures = {ring[start : start + 3] for start in starts}
    if length <= _FEW_WORDS:
        signatures.update(ring[start : start + 2] for start in starts)
    return signatures


def _twin(doc: SkillDoc, words: _Words, candidates: Iterable[_Described]) -> SkillDoc | None:
    """The first of the candidates that a model could not tell from `doc`."""
    own = set(words)
    for other, others in candidates:
        shared = own.intersection(others)
        if len(shared) < _ALIKE * (len(words) + len(others) - len(shared)):
            continue
        # Texts from one template are told apart if each names its own subject.
        only_here, only_there = own - shared, set(others) - shared
        if only_here.isdisjoint(_words(doc.name)) or only_there.isdisjoint(_words(other.name)):
            return other
    return None


def description_findings(docs: Sequence[SkillDoc], root: str) -> Iterator[Finding]:
    """Only for the skills that a model may pick."""
    earlier: dict[_Words, list[_Described]] = defaultdict(list)
    empty_words = set(_words(_EMPTY_WORDS))
    for doc in docs:
        if not doc.description or not doc.for_model:
            continue
        words = _words(f"{doc.description} {doc.when_to_use}")
        if len(set(words) - empty_words) <= len(set(words).intersection(_words(_FILLERS))):
            message = (
                f"{doc.name} has a description too vague to pick it "
                f"by: {clip(doc.description, 60)!r}"
            )
            fix = "Say what it does and when to use it, in the words that people ask with."
            yield Finding(Severity.WARNING, "vague-description", doc.file, doc.line, message, fix)
            continue
        described, candidates = (doc, words), []
        for signature in sorted(_signatures(words)):
            alike = earlier[signature]
            candidates += alike[-_MOST_COMPARED:]
            alike.append(described)
        twin = _twin(doc, words, candidates) if candidates else None
        if twin:
            message = (
                f"a model could not tell {doc.name} from {twin.name} "
                f"({shown(twin.file, root)}) by their descriptions"
            )
            fix = "Say in each when to use it, and not the other."
            yield Finding(
                Severity.WARNING,
                "same-description",
                doc.file,
                doc.line,
                message,
                fix,
                subject=(twin.name,),
            )
