"""The files that a skill's text names as its own: by a link, or by a path into a usual folder."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from shelfscope.base.files import line_at

# Each costs a pass over the text.
_MOST_NAMED = 1000
_FENCE = re.compile(r"\n[ \t>]*(`{3,}|~{3,})")
_LIST_ITEM = re.compile(r"\s*([-*+]|\d+[.)])\s")
_CODE = re.compile(r"`[^`\n]*`")
# Between < and >, a path may hold spaces.
_LINK = re.compile(
    r"\]\(<?((?:(?<=<)[^\n<>#?]+|[^\s()<>#?]+)\.\w{1,8})(?:[#?][^\s)]*)?>?(?: +\"[^\"\n]*\")?\)"
)
_ESCAPED = re.compile(r"\\([_*\[\]#()-])")
_BUNDLE = re.compile(r"scripts/|references/|assets/")
_BUNDLED_FILE = re.compile(
    r"(?:(?<![\w/.$}>~-])(?:\./)?|(?:SKILL_DIR\}?|\{baseDir\})/)"
    r"((?:scripts|references|assets)/[\w./-]+\.[A-Za-z]\w{0,7})(?![\w*{<\[-])"
)
_NOT_A_FILE = re.compile(
    r"^[\w+.-]+:|^[/~]|^www\.|[{}$*\[\]]|\.\.\.|path/to|(^|/)(your|my)[-_]", re.IGNORECASE
)
# On a line with one of these words, a path is an example, or a file that is yet to be made.
_NOT_YET_THERE = re.compile(
    r"\W(?:examples?|e\.g|for instance|such as|creates?|writes?|save|generates?)\b"
)


def named_files(text: str) -> dict[str, int]:
    """The first line that names each file."""
    named: dict[str, int] = {}
    for path, position in (*_linked_files(text), *_bundled_files(text)):
        if path not in named and not _NOT_A_FILE.search(path):
            named[path] = line_at(text, position)
    return named


def _line_around(text: str, position: int) -> tuple[int, int]:
    end = text.find("\n", position)
    return text.rfind("\n", 0, position) + 1, len(text) if end < 0 else end


def _fenced_blocks(text: str, before: int) -> Iterator[tuple[int, int]]:
    """The spans of those that open before the position `before`."""
    opening = None
    for fence in _FENCE.finditer(text, 0, before):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]):
            yield opening.start(), fence.end()
            opening = None
    if opening:
        yield opening.start(), len(text)


def _is_in_a_comment(text: str, position: int) -> bool:
    opened = text.rfind("<!--", 0, position)
    return opened >= 0 and text.find("-->", opened) >= position


def _is_indented_code(text: str, position: int) -> bool:
    """Four spaces make code after a blank line, unless a list is under way."""
    start, end = _line_around(text, position)
    if not text.startswith(("    ", "\t"), start) or _LIST_ITEM.match(text, start, end):
        return False
    follows_a_blank = False
    for line in reversed(text[max(start - 4096, 0) : start].splitlines()):
        if line.strip() and not line.startswith(("    ", "\t")):
            return follows_a_blank and not _LIST_ITEM.match(line)
        follows_a_blank = not line.strip()
    return False


def _linked_files(text: str) -> Iterator[tuple[str, int]]:
    """A link in code or in a comment is none."""
    links = [link for link in _LINK.finditer(text) if not _NOT_A_FILE.search(link[1])][:_MOST_NAMED]
    if not links:
        return
    fenced = list(_fenced_blocks(text, links[-1].start()))
    for link in links:
        at = link.start()
        code = [found.span() for found in _CODE.finditer(text, *_line_around(text, at))]
        is_in_code = any(start <= at < end for start, end in (*fenced, *code))
        if not (is_in_code or _is_indented_code(text, at) or _is_in_a_comment(text, at)):
            yield os.path.normpath(unquote(_ESCAPED.sub(r"\1", link[1]))), at


def _bundled_files(text: str) -> Iterator[tuple[str, int]]:
    mentions = islice(_BUNDLE.finditer(text), _MOST_NAMED)
    lines = [_line_around(text, found.start()) for found in mentions]
    for start, end in dict.fromkeys(lines):
        pieces = _BUNDLED_FILE.split(text[start:end])
        paths, prose = pieces[1::2], " ".join(["", *pieces[::2]])
        if paths and not _NOT_YET_THERE.search(prose.lower()):
            for path in paths:
                yield path, start
