"""Works out the text of the user's that each run of one agent had, apart from its values.

A run's wording is all that its source files held of the text that any of the agent's runs sent. So
a branch that this run did not take is in it, and a comment or a log message is not.
"""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from shelfscope.analysis.listing.versions.agents import PromptedRun
from shelfscope.analysis.listing.versions.loose_lines import (
    edited_form,
    seldom_changes,
    steady_lines,
    without_values,
)
from shelfscope.analysis.listing.versions.pieces import is_phrase, is_template, stretches
from shelfscope.analysis.listing.versions.sent import SentPrompt, Source
from shelfscope.prompts.edits.nodes import Piece, PieceKind
from shelfscope.prompts.edits.remembered import RememberedFile, squashed
from shelfscope.runs.recordings.sources import pieces_of


class FileWording(NamedTuple):
    """One source file, as a run had it."""

    version: RememberedFile
    # By key, the text of each piece that counts. It is the run's own where that differs.
    texts: dict[str, str]
    # The keys of the pieces that the run did not have as `version` has them.
    differing: frozenset[str] = frozenset()


class Wording(NamedTuple):
    """A run's files, and its lines that no file explains, by their text without values."""

    files: dict[str, FileWording]
    loose: dict[str, str]
    # All that the run's prompt held, `squashed`.
    sent: str = ""

    @property
    def identity(self) -> frozenset[str]:
        """What the runs of one version share. It has no order, so a line may move."""
        texts = set(self.loose)
        for file in self.files.values():
            for key, text in file.texts.items():
                texts.add(without_values(text) if key in file.differing else " ".join(text.split()))
        return frozenset(texts)


class _Version:
    """One version of a file, with the text of each piece that some run sent."""

    def __init__(self, file: RememberedFile, sent_texts: dict[str, str]) -> None:
        self.file = file
        self.texts = {p.key: sent_texts[p.key] for p in pieces_of(file) if p.key in sent_texts}
        self.has_tags = any(p.kind is PieceKind.TAG and not p.is_comment for p in pieces_of(file))
        self._stretches = [
            [(piece, text) for piece in stretch if (text := self._squashed(piece))]
            for stretch in stretches(file)
        ]
        self.squashed_texts = {text for each in self._stretches for _, text in each}
        # Most runs send the same pieces, so their fit is worked out once.
        self._fits: dict[frozenset[str], int] = {}

    def _squashed(self, piece: Piece) -> str:
        own = piece.text if piece.kind is PieceKind.TEXT else None
        return squashed(self.texts.get(piece.key) or own or "")

    def fit(self, sent: frozenset[str]) -> int:
        """The characters of it that were sent, less those that should have been and were not."""
        if sent not in self._fits:
            found = {t for each in self._stretches for p, t in each if p.key in self.texts} & sent
            missing = [self._squashed(piece) for piece in self.missing(sent)]
            self._fits[sent] = sum(map(len, found)) - sum(map(len, missing))
        return self._fits[sent]

    def missing(self, sent: Container[str], edited: Container[str] = ()) -> list[Piece]:
        """The pieces that were not sent, although the text around them was.

        `edited` has the keys of those that were sent in another form.
        """
        found = []
        for stretch in self._stretches:
            absent = [(p, text) for p, text in stretch if text not in sent and p.key not in edited]
            if sum(len(text) for _, text in absent) < sum(len(text) for _, text in stretch) / 2:
                found += [piece for piece, _ in absent]
        return found

    def unsent(self, sent: str) -> list[Piece]:
        return [piece for each in self._stretches for piece, text in each if text not in sent]


def wordings_of(runs: Sequence[PromptedRun], files: Iterable[RememberedFile]) -> list[Wording]:
    """The wording of each of one agent's runs, which are in the order of time."""
    versions = _versions_by_file(runs, files)
    retrieved = _retrieved_files(runs, versions)
    own, unexplained = [], []
    sent_texts = [each.prompt.squashed() for each in runs]
    for each, sent in zip(runs, sent_texts, strict=True):
        sources = [s for s in each.prompt.sources if s.file in versions.keys() - retrieved]
        chosen = [
            (source, _best_version(source, versions[source.file], sent)) for source in sources
        ]
        lines = _unexplained_lines(each.prompt, [version for _, version in chosen])
        own.append({s.file: _as_sent(version, sent, lines, s.is_doubtful) for s, version in chosen})
        is_searched = each.prompt.is_inferred and not each.prompt.is_host
        unexplained.append({without_values(line): line for line in lines if is_searched})
    _ignore_unknown_placeholders(own, versions)
    if not runs[0].prompt.is_host:
        own = _with_files_not_reached(own, versions)
    steady = steady_lines(unexplained)
    if not any(own) and seldom_changes([set(lines) for lines in unexplained]):
        steady = {line for lines in unexplained for line in lines}
    # What every such run has tells none apart, and must not part them from remembered runs.
    searched = [lines for lines, e in zip(unexplained, runs, strict=True) if e.prompt.is_inferred]
    if len(searched) < len(runs):
        steady = {line for line in steady if not all(line in lines for lines in searched)}
    return [
        Wording(used, {key: line for key, line in lines.items() if key in steady}, sent)
        for used, lines, sent in zip(own, unexplained, sent_texts, strict=True)
    ]


def _versions_by_file(
    runs: Sequence[PromptedRun], files: Iterable[RememberedFile]
) -> dict[str, dict[str, _Version]]:
    """Each source's versions, by digest. A piece's text is known if any record has it."""
    sent_keys: dict[str, set[str]] = defaultdict(set)
    for each in runs:
        for source in each.prompt.sources:
            sent_keys[source.file].update(source.keys)
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    distinct: dict[tuple[str, str], RememberedFile] = {}
    for file in files:
        if file.file in sent_keys:
            distinct[file.file, file.digest] = file
            keys = sent_keys[file.file]
            texts[file.file].update(
                (p.key, p.text) for p in pieces_of(file) if p.text and p.key in keys
            )
    versions: dict[str, dict[str, _Version]] = defaultdict(dict)
    for (name, digest), file in distinct.items():
        versions[name][digest] = _Version(file, texts[name])
    return versions


def _retrieved_files(
    runs: Sequence[PromptedRun], versions: dict[str, dict[str, _Version]]
) -> set[str]:
    """The plain documents that only some runs had, and that lie apart from the prompt's files."""
    if runs[0].prompt.is_host:
        return set()
    own = set.intersection(*({source.file for source in each.prompt.sources} for each in runs))
    own.update(each.prompt.opening.rsplit("#", 2)[0] for each in runs if each.prompt.opening)
    folders = {os.path.dirname(file) for file in own}
    own.update(s.file for each in runs for s in each.prompt.sources if s.is_program)
    return {
        name
        for name, by_digest in versions.items()
        if name not in own
        and os.path.dirname(name) not in folders
        and name.endswith((".md", ".txt", ".rst", ".html", ".json", ".csv"))
        and not any(is_template(one) for v in by_digest.values() for one in v.file.literals())
    }


def _best_version(source: Source, versions: dict[str, _Version], sent: str) -> _Version:
    """The version that explains a run best. A server may not have read its edited file again."""
    if len(versions) == 1:
        return next(iter(versions.values()))
    texts = set[str]().union(*(version.squashed_texts for version in versions.values()))
    found = frozenset(text for text in texts if text in sent)
    return max(versions.values(), key=lambda v: (v.fit(found), v.file.digest == source.digest))


def _unexplained_lines(prompt: SentPrompt, versions: Sequence[_Version]) -> list[str]:
    """The lines of the standing prompt that are not mostly text of these files."""
    known = {squashed(text) for version in versions for text in version.texts.values()}
    texts = [prompt.system, *(prompt.messages if prompt.is_host else prompt.descriptions)]
    found = []
    for line in (line.strip() for text in texts for line in text.splitlines()):
        core = squashed(line)
        if core and core not in known:
            explained = sum(len(text) for text in known if len(text) > 3 and text in core)
            if explained < len(squashed(without_values(line))) * 0.7:
                found.append(line)
    return found


def _as_sent(version: _Version, sent: str, lines: list[str], is_doubtful: bool) -> FileWording:
    """The version, corrected by what the run sent. It takes from `lines` those that it explains."""
    texts, differing = dict(version.texts), set()
    for piece in version.unsent(sent) if lines else ():
        text = version.texts.get(piece.key) or piece.text or ""
        if is_phrase(text) and (found := edited_form(text, lines)):
            lines.remove(found[0])
            texts[piece.key] = found[1]
            differing.add(piece.key)
    for piece in version.missing(sent, differing) if is_doubtful else ():
        texts.pop(piece.key, None)
        differing.add(piece.key)
    return FileWording(version.file, texts, frozenset(differing))


def _ignore_unknown_placeholders(
    runs: Sequence[dict[str, FileWording]], versions: dict[str, dict[str, _Version]]
) -> None:
    """Undo the corrections to a piece that differs from run to run: the program fills it in."""
    corrected = {(name, key) for run in runs for name, f in run.items() for key in f.differing}
    for name, key in corrected:
        files = [run[name] for run in runs if name in run]
        if seldom_changes([without_values(file.texts.get(key, "")) for file in files]):
            continue
        for run in runs:
            if name in run and key in run[name].differing:
                file = run[name]
                file.texts.pop(key, None)
                if text := versions[name][file.version.digest].texts.get(key):
                    file.texts[key] = text
                run[name] = file._replace(differing=file.differing - {key})


def _with_files_not_reached(
    runs: Sequence[dict[str, FileWording]], versions: dict[str, dict[str, _Version]]
) -> list[dict[str, FileWording]]:
    """Give each run the files that only another branch of its unchanged files brings in."""
    places: dict[str, list[int]] = defaultdict(list)
    for number, run in enumerate(runs):
        for name in run:
            places[name].append(number)

    def is_other_branch(run: dict[str, FileWording], other: dict[str, FileWording]) -> bool:
        shared = [run[name].version for name in run.keys() & other.keys()]
        if not shared or any(f.digest != other[f.file].version.digest for f in shared):
            return False
        has_tags = any(versions[file.file][file.digest].has_tags for file in shared)
        return has_tags or len(shared) == min(len(run), len(other))

    completed = []
    for number, run in enumerate(runs):
        more = {}
        for name in places.keys() - run.keys():
            # The latest earlier run that had the file, or else the first later one.
            earlier = [place for place in places[name] if place < number]
            for place in [*reversed(earlier), *places[name][len(earlier) :]]:
                if is_other_branch(run, runs[place]):
                    more[name] = runs[place][name]
                    break
        completed.append(run | more)
    return completed
