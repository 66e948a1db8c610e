"""The changed files that neither the Catalog nor a host accounts for in a diff of two folders."""

import filecmp
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from shelfscope.analysis.builders.recorded_sources import RecordedSources
from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.comparison import DEFINITIONS, RECORDED, Comparison
from shelfscope.analysis.changes.on_demand import diff_text_of, keys_and_body
from shelfscope.analysis.changes.places import Place, edited_lines
from shelfscope.analysis.changes.word_diff import marked, word_diff
from shelfscope.base.encoding import to_text
from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable, from_os
from shelfscope.prompts.blame.candidates import project_files

# Where hosts and plugins keep agents and commands. No prediction lists all of them.
_IN_A_DEFINITIONS_FOLDER = re.compile(r"(^|/)(agents?|commands?)/.*\.md$|(^|/)SKILL\.md$")
_IN_A_HOSTS_FOLDER = re.compile(
    r"(^|/)\.(claude|codex|gemini|opencode)/(agents?|commands?|prompts)/.*\.(md|toml)$"
)


class ChangedFile(NamedTuple):
    """A file that differs: its name for the user, and its two paths. One may not exist."""

    name: str
    old: str
    new: str

    def texts(self) -> tuple[str, str]:
        return _text(self.old), _text(self.new)

    def text_as_saved(self) -> str:
        """The new text with all its lines, or nothing if it cannot be read."""
        try:
            return to_text(read_bytes(self.new, MANIFEST_LIMIT))
        except (Unreadable, OSError):
            return ""


def _text(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        return diff_text_of(read_bytes(path, MANIFEST_LIMIT))
    except Unreadable as problem:
        return f"{problem.message}\n"


def _differ(old: str, new: str) -> bool:
    if not (os.path.isfile(old) and os.path.isfile(new)):
        return os.path.isfile(old) or os.path.isfile(new)
    try:
        return not filecmp.cmp(old, new, shallow=False)
    except OSError:
        return True


def changed_files(pairs: Sequence[tuple[str, str]]) -> Iterator[ChangedFile]:
    """What differs between each pair of an old and a new path, which are folders or files."""
    for old, new in pairs:
        if os.path.isdir(old) and os.path.isdir(new):
            names = {os.path.relpath(f, side) for side in (old, new) for f in project_files(side)}
            files = [
                ChangedFile(from_os(name), os.path.join(old, name), os.path.join(new, name))
                for name in sorted(names)
            ]
            if len(pairs) > 1:
                files = [file._replace(name=from_os(os.path.relpath(file.new))) for file in files]
        else:
            files = [ChangedFile(from_os(os.path.basename(new)), old, new)]
        yield from (file for file in files if _differ(file.old, file.new))


def _is_a_definition(file: ChangedFile) -> bool:
    """Whether it defines an agent, a skill or a command, and is not only a page about one."""
    name = file.name.replace(os.sep, "/")
    if _IN_A_HOSTS_FOLDER.search(name):
        return True
    if not _IN_A_DEFINITIONS_FOLDER.search(name) or "docs" in name.split("/"):
        return False
    return any(keys_and_body(text)[0] for text in file.texts())


def _change_of(texts: Iterable[tuple[str, ChangedFile, str, str]]) -> Change:
    """The change in some texts, each given with its title, its file, and its old and new form."""
    parts, places = {}, {}
    for title, file, old, new in texts:
        if old != new:
            parts[title] = word_diff(old, new)
            places[title] = Place(file.name, edited_lines(parts[title], file.text_as_saved()))
    return Change((), parts, (0, 0), (0, 0), places=places)


def _change_of_definitions(files: Sequence[ChangedFile]) -> Change:
    texts = []
    for file in files:
        (old_keys, old_body), (new_keys, new_body) = map(keys_and_body, file.texts())
        texts.append((f"front matter of {file.name}", file, old_keys, new_keys))
        texts.append((f"body of {file.name}", file, old_body, new_body))
    return _change_of(texts)


def with_changed_files(
    found: Comparison,
    pairs: Sequence[tuple[str, str]],
    compared: Collection[str],
    recorded: RecordedSources | None,
) -> Comparison:
    """Add the changed files that `found` does not account for. `compared` has those that it does.

    A source of a recorded prompt, and a definition, is shown as a change. The rest are only named.
    If `recorded` is None, just one host was asked about, so all of them are only named.
    """
    unknown = {row.file for row in found.not_compared}
    files = [
        file
        for file in changed_files(pairs)
        if file.name not in unknown
        and not any(os.path.realpath(path) in compared for path in (file.old, file.new))
    ]
    if recorded is None:
        return replace(found, other_files=tuple(file.name for file in files))
    changes, sources = dict(found.changes), set[str]()
    if files or not changes:
        sources = recorded.trace([(file.old, file.new) for file in files])
    traced = [file for file in files if file.old in sources or file.new in sources]
    if sources:
        changes[RECORDED] = _change_of((file.name, file, *file.texts()) for file in traced)
    definitions = [file for file in files if file not in traced and _is_a_definition(file)]
    if definitions:
        changes[DEFINITIONS] = _change_of_definitions(definitions)
    shown = {*traced, *definitions}
    rows = [
        {"file": file.name, "diff": marked(word_diff(*file.texts()))}
        for file in files
        if file in shown
    ]
    others = tuple(file.name for file in files if file not in shown)
    return replace(found, changes=changes, other_files=others, facts={"files": rows})
