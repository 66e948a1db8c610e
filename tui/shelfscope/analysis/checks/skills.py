"""What is wrong inside a skill that loaded: its fields' types, and the files that it names."""

import os
from collections.abc import Iterator
from functools import lru_cache

from shelfscope.base.encoding import decode
from shelfscope.base.errors import nearest
from shelfscope.base.files import SKILL_LIMIT, read_bytes
from shelfscope.base.findings import Finding, Severity, Unreadable, as_prefix
from shelfscope.sources.skills.contents import contents_of
from shelfscope.sources.skills.doc import Contents, SkillDoc


def _contents(doc: SkillDoc) -> Contents:
    return _read_again(doc.file, doc.entry.hash if doc.entry else None)


@lru_cache(maxsize=32_768)
def _read_again(file: str, content_hash: str | None) -> Contents:
    try:
        data = read_bytes(file, SKILL_LIMIT)
        return contents_of(file, data, decode(data))
    except Unreadable:
        # The next load reports it.
        return Contents()


def is_usual(doc: SkillDoc) -> bool:
    """Whether every host reads the skill alike."""
    return not doc.findings and _contents(doc).is_usual


def skill_findings(doc: SkillDoc, root: str) -> Iterator[Finding]:
    """A named file may lie in the skill's folder, or in any above it as far as `root`."""
    file, (findings, named, _) = doc.file, _contents(doc)
    yield from findings
    if not named:
        return
    folders = [os.path.dirname(file)]
    while folders[-1].startswith(as_prefix(root)) and folders[-1] != os.sep:
        folders.append(os.path.dirname(folders[-1]))
    if os.path.islink(file):
        folders.insert(0, os.path.dirname(os.path.realpath(file)))
    for path, line in named:
        if not any(os.path.exists(as_prefix(folder) + path) for folder in folders):
            message = f"it names {path}, which does not exist"
            fix = _fix_for_missing(as_prefix(folders[0]) + path)
            yield Finding(
                Severity.WARNING, "missing-file", file, line, message, fix, subject=(path,)
            )


def _fix_for_missing(path: str) -> str:
    folder, name = os.path.split(path)
    if os.path.isdir(folder) and os.access(folder, os.R_OK):
        for close in nearest(name, os.listdir(folder), limit=1):
            return f"Did you mean {close}?"
    return "Add the file, or correct the path."
