"""Divides Python, JavaScript, TypeScript, JSON and TOML into logic and string literals.

It needs no grammar, so it reads every version of those languages. Comments and layout are left out
of the logic, apart from Python's indentation.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import partial

from shelfscope.prompts.edits.escapes import unescaped
from shelfscope.prompts.edits.nodes import (
    Literal,
    Logic,
    Node,
    Piece,
    PieceKind,
    Texts,
    key_of,
    template_pieces,
    text_pieces,
)

CODE_SUFFIXES = (
    ".py", ".toml", ".json", ".jsonc", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx",
)  # fmt: skip
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_TRIPLE_QUOTED = r'"""(?:[^\\]|\\.)*?"""' + r"|'''(?:[^\\]|\\.)*?'''"
_PYTHON = re.compile(
    rf"#[^\n]*|(?P<prefix>\b[rRbBfFuU]{{1,2}})?(?P<string>{_TRIPLE_QUOTED}|{_QUOTED})", re.DOTALL
)
_SCRIPT = re.compile(
    rf"//[^\n]*|/\*.*?\*/|(?P<prefix>)(?P<string>`(?:[^`\\]|\\.)*+`|{_QUOTED})", re.DOTALL
)
_IN_F_STRING = re.compile(r"\{\{|\}\}|(\{(?:[^{}]|\{[^{}]*\})*\})")
_IN_TEMPLATE_STRING = re.compile(r"(?<!\\)(\$\{(?:[^{}]|\{[^{}]*\})*\})")
# What frameworks take a docstring apart at: a section's heading, or the name of a parameter.
_DOCSTRING_LABEL = re.compile(
    r"^(?:Args|Arguments|Parameters|Returns?|Raises|Yields|Examples?|Attributes)(?::$|\n-+$)"
    r"|^:\w+(?: [\w\[\], ]+)?:(?=\s)",
    re.MULTILINE,
)
_PARAMETER_LABEL = re.compile(r"^ {2,4}\*{0,2}\w+(?: \(.*?\))?:(?=\s)|^\w+ : .*$", re.MULTILINE)


def code_nodes(name: str, text: str) -> list[Node]:
    """The nodes of the file with this lower-case name."""
    scanner = _Scanner(name)
    position, line = 0, 1
    for found in (_PYTHON if name.endswith((".py", ".toml")) else _SCRIPT).finditer(text):
        scanner.add_code(text[position : found.start()])
        line += text.count("\n", position, found.start())
        if found["string"]:
            scanner.add_string((found["prefix"] or "").lower(), found["string"], line)
        else:
            scanner.add_code("\n" * found[0].count("\n"))
        line += found[0].count("\n")
        position = found.end()
    scanner.add_code(text[position:])
    scanner.end_code()
    return scanner.nodes


class _Scanner:
    """Collects a file's nodes from its code and its strings, in order."""

    def __init__(self, name: str) -> None:
        self.nodes: list[Node] = []
        self._is_python = name.endswith(".py")
        self._is_toml = name.endswith(".toml")
        # The code since the last string, the line that it starts on, and the open brackets there.
        self._code = ""
        self._line = 1
        self._depth = 0

    def add_code(self, code: str) -> None:
        self._code += code

    def add_string(self, prefix: str, written: str, line: int) -> None:
        quotes = 3 if written[:3] in ('"' * 3, "'" * 3) and len(written) >= 6 else 1
        content = written[quotes:-quotes]
        between = re.sub(r"[\s\\]", "", self._code)
        last = self.nodes[-1] if self.nodes else None
        opens_block = bool(re.search(r"(\A|:)\s*\n\s*\Z", self._code)) and bool(between or not last)
        self.end_code()
        self._line = line + written.count("\n")
        is_raw = "r" in prefix or (self._is_toml and written[0] == "'")
        decoded = str if is_raw else partial(unescaped, is_python=self._is_python)
        if self._is_python and opens_block and self._depth == 0 and "f" not in prefix:
            self.nodes += _docstring_nodes(decoded(content), line)
            return
        if self._is_toml and not is_raw:
            # In TOML, a backslash at the end of a line also drops the next line's indentation.
            content = re.sub(r"(?<=[^\\]\\\n)[ \t]+", "", content)
        filled = _IN_F_STRING if "f" in prefix else None
        if written[0] == "`":
            filled = _IN_TEMPLATE_STRING
        pieces = tuple(_string_pieces(content, line, decoded, filled))
        if isinstance(last, Texts) and between in ("", "+") and not last.items[-1].is_docstring:
            *others, joined = last.items
            self.nodes[-1] = Texts((*others, Literal(joined.line, joined.pieces + pieces)))
        elif isinstance(last, Texts) and between.strip("()") == ",":
            self.nodes[-1] = Texts((*last.items, Literal(line, pieces)))
        else:
            self.nodes.append(Texts((Literal(line, pieces),)))

    def end_code(self) -> None:
        """Turn the code since the last string into logic."""
        code, self._code = self._code, ""
        # Brackets round a string, and a comma after it, come and go as it grows.
        start = len(code) - len(code.lstrip(" \t\n\\),"))
        end = len(code.rstrip(" \t\n\\("))
        is_glue = code.strip(" \t\n\\") == "+"
        position = 0
        for number, written in enumerate(code.split("\n")):
            kept = written[max(start - position, 0) : max(end - position, 0)]
            if kept.strip() and not is_glue:
                starts_statement = self._is_python and self._depth == 0 and number > 0
                indent = len(written) - len(written.lstrip()) if starts_statement else ""
                key = key_of(f"{indent}:{''.join(kept.split())}")
                self.nodes.append(Logic(self._line + number, key))
            self._depth += sum(map(written.count, "([{")) - sum(map(written.count, ")]}"))
            position += len(written) + 1


def _string_pieces(
    content: str, line: int, decoded: Callable[[str], str], filled: re.Pattern[str] | None
) -> Iterator[Piece]:
    """The pieces of what stands between the quotes. `filled` finds the expressions in it."""
    if filled is None and "\\" not in content:
        yield from template_pieces(content, line)
        return
    # An escape may add a line end or remove one, so each line of the file is decoded by itself.
    for number, written in enumerate(re.findall(r"[^\n]*\n|[^\n]+", content), line):
        if filled is None:
            yield from template_pieces(decoded(written), number, counts_lines=False)
            continue
        text, position = "", 0
        for found in filled.finditer(written):
            text += written[position : found.start()]
            position = found.end()
            if not found[1]:
                text += found[0][0]
                continue
            yield from text_pieces(decoded(text), number, counts_lines=False)
            yield Piece.of(PieceKind.VALUE, found[1], number)
            text = ""
        text += written[position:]
        yield from text_pieces(decoded(text), number, counts_lines=False)


def _docstring_nodes(value: str, line: int) -> Iterator[Node]:
    """A docstring's summary, and the text under each of its labels, as literals of their own."""
    text = inspect.cleandoc(value)
    line += value[: len(value) - len(value.lstrip())].count("\n")
    indents = [len(each) for each in re.findall(r"\n([ \t]*)\S", value)]
    indent = min(indents, default=0) if value.partition("\n")[0].strip() else 0
    labels = list(_DOCSTRING_LABEL.finditer(text))
    if labels:
        labels += _PARAMETER_LABEL.finditer(text, labels[0].end())
    position = 0
    for label in [*sorted(labels, key=re.Match.start), None]:
        part = text[position : label.start() if label else None]
        first_line = line + text.count("\n", 0, position + len(part) - len(part.lstrip()))
        pieces = tuple(text_pieces(part.strip(), first_line))
        yield Texts((Literal(first_line, pieces, is_docstring=True, indent=indent),))
        if label:
            # Some frameworks see a heading only after a blank line, and some send those lines.
            line_ends = part[len(part.rstrip()) :].count("\n")
            key = key_of(f"{line_ends} {label[0]}")
            yield Logic(line + text.count("\n", 0, label.start()), key)
            position = label.end()
