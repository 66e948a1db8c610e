"""The repairs of `check --fix`. Each has one right answer, and changes no other byte of a file."""

import difflib
import itertools
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shelfscope.base.encoding import decode, first_line_not_utf8, to_text
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.files import SKILL_LIMIT, read_bytes, replace_file
from shelfscope.base.findings import Unreadable, shown
from shelfscope.base.text import split_lines
from shelfscope.sources.formats.front_matter import read_front_matter
from shelfscope.sources.skills.contents import TEXT_FIELDS, wrong_types
from shelfscope.sources.skills.reader import SKILL_FILE

_FIELD = re.compile(rb"([\w-]+:[ \t]+)(\S.*?)([ \t]*)(\r\n|\r|\n)")
# A value that starts like this may be intended as YAML syntax, so it is left to its author.
_YAML_INDICATORS = (b">", b"|", b"&", b"!")
_NO_LINE_END = "\n\\ No newline at end of file\n"


class Repair(NamedTuple):
    """A change to one file. `target` is its path afterwards, which differs if it is renamed.

    `skipped` says which part of the change is left out, and why.
    """

    file: str
    target: str
    old: bytes
    new: bytes
    skipped: str = ""

    @property
    def changes_anything(self) -> bool:
        return (self.target, self.new) != (self.file, self.old)

    def diff(self, base: str) -> str:
        """The repair as a patch that git can apply."""
        old, new = (split_lines(data.decode()) for data in (self.old, self.new))
        before, after = shown(self.file, base), shown(self.target, base)
        lines = [f"diff --git a/{before} b/{after}\n"]
        if before != after:
            lines += [f"rename from {before}\n", f"rename to {after}\n"]
        lines += difflib.unified_diff(old, new, f"a/{before}", f"b/{after}", n=1)
        return "".join(line if line.endswith("\n") else line + _NO_LINE_END for line in lines)

    def apply(self) -> None:
        """Write and rename the file. Raises an AxError if that fails."""
        if self.new != self.old:
            replace_file(self.file, self.new)
        try:
            os.rename(self.file, self.target)
        except OSError as error:
            raise AxError(
                E_CONFIG, f"rename {self.file}", str(error.strerror), f"Rename it to {SKILL_FILE}."
            ) from None


def _lines_to_quote(data: bytes, file: str, ignored: Collection[str]) -> set[int]:
    matter = read_front_matter(decode(data), file)
    if matter is None:
        return set()
    faults = [f for f in matter.warnings if f.code == "lenient-yaml"] + [
        f for _, f in wrong_types(matter)
    ]
    texts = {matter.lines.get(key) for key in (*TEXT_FIELDS, "description")}
    return {f.line for f in faults if f.line in texts and f.code not in ignored}


def _quoted(lines: list[bytes], first: int) -> list[bytes]:
    """Quote the value that starts at `lines[first]` and may continue on indented lines."""
    field, last = _FIELD.fullmatch(lines[first]), first
    if not field or field[2].startswith(_YAML_INDICATORS) or b" #" in field[2]:
        return lines
    while lines[last + 1].startswith((b" ", b"\t")) and lines[last + 1].strip():
        last += 1
    whole = b"".join(lines[first : last + 1])
    value = whole[len(field[1]) :].rstrip()
    if value[:1] in b"'\"" and (value[-1:] == value[:1] or value.count(value[:1]) % 2):
        return lines
    quoted = b'"' + value + b'"'
    if b'"' in value or b"\\" in value:
        quoted = b"'" + value.replace(b"'", b"''") + b"'"
    repaired = field[1] + quoted + whole[len(field[1]) + len(value) :]
    return [*lines[:first], *repaired.splitlines(keepends=True), *lines[last + 1 :]]


def _repaired(data: bytes, file: str, ignored: Collection[str]) -> bytes:
    if "byte-order-mark" not in ignored:
        data = to_text(data).encode()
    for line in sorted(_lines_to_quote(data, file, ignored)):
        candidate = b"".join(_quoted(data.splitlines(keepends=True), line - 1))
        if line not in _lines_to_quote(candidate, file, ignored):
            data = candidate
    return data


def _looks_like_a_skill(file: str, data: bytes) -> bool:
    """Tells a skill from a documentation page or a bundled file that is also called skill.md."""
    above = Path(file).parents[1:]
    if above and above[0].name in ("skills", "skill"):
        return True
    matter = read_front_matter(decode(data), file)
    has_fields = matter is not None and {"name", "description"} <= matter.fields.keys()
    return has_fields and not any(os.path.exists(folder / SKILL_FILE) for folder in above)


def _corrected_path(file: str, data: bytes) -> str:
    folder, name = os.path.split(file)
    if name == SKILL_FILE or not _looks_like_a_skill(file, data):
        return file
    spellings = [other for other in os.listdir(folder) if other.lower().startswith("skill.m")]
    return os.path.join(folder, SKILL_FILE) if spellings == [name] else file


def _named_by(path: str) -> str:
    """The path with its folder's links resolved, but not its own."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _links_in(roots: Iterable[str]) -> dict[str, str]:
    """A link below `roots` for each file that one points at."""
    links = {}
    for folder, subfolders, names in itertools.chain(*map(os.walk, roots)):
        subfolders[:] = set(subfolders) - {".git", "node_modules"}
        for link in filter(os.path.islink, (os.path.join(folder, name) for name in names)):
            links[_named_by(os.path.join(folder, os.readlink(link)))] = link
    return links


def _without_harm(repair: Repair, links: Callable[[], dict[str, str]]) -> Repair:
    """Leaves out what would break a link, or overrule the file's own protection."""
    status, nothing = os.stat(repair.file), repair._replace(target=repair.file, new=repair.old)
    if not status.st_mode & stat.S_IWUSR:
        return nothing._replace(skipped="it is read-only")
    if repair.new != repair.old and status.st_nlink > 1:
        return nothing._replace(skipped="it has another hard link, which would keep the old text")
    if repair.target != repair.file and (link := links().get(_named_by(repair.file))):
        return repair._replace(target=repair.file, skipped=f"a rename would break the link {link}")
    return repair


def repairs(
    files: Iterable[str], ignored: Collection[str], roots: Iterable[str] = ()
) -> Iterator[Repair]:
    """Plan the repairs without writing.

    A file that is unreadable or not UTF-8 is left as it is, and loading reports it.
    Links to a file that would be renamed are looked for below `roots`.
    """
    links = cache(lambda: _links_in(roots))
    for file in dict.fromkeys(files):
        try:
            old = read_bytes(file, SKILL_LIMIT)
            if first_line_not_utf8(old):
                continue
            repair = Repair(
                file,
                file if "near-miss" in ignored else _corrected_path(file, old),
                old,
                _repaired(old, file, ignored),
            )
            if repair.changes_anything:
                yield _without_harm(repair, links)
        except (Unreadable, OSError):
            continue
