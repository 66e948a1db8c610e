"""The stretches of a file that a program could copy into a prompt unchanged.

Each is at most one line of text: all of a line, a line of a string literal, or what stands between
a template's placeholders. So indenting, joining and filling in do not hide where it came from.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

CODE = (
    ".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx",
    ".go", ".rs", ".java", ".kt", ".cs", ".rb", ".php", ".swift", ".c", ".h", ".cpp",
)  # fmt: skip
DATA = (".json", ".jsonc", ".toml", ".yaml", ".yml")
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_TRIPLE_QUOTED = r'"""(?:[^\\]|\\.)*?"""' + r"|'''(?:[^\\]|\\.)*?'''"
# Comments are matched too, so that a quote inside one does not open a string.
_PYTHON_LITERAL = re.compile(rf"#[^\n]*|({_TRIPLE_QUOTED}|{_QUOTED})", re.DOTALL)
_SCRIPT_LITERAL = re.compile(rf"//[^\n]*|/\*.*?\*/|(`(?:[^`\\]|\\.)*`|{_QUOTED})", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.|$)", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"\{\{.*?\}\}+|\{%.*?%\}|\$?\{[^{}]*\}|\$[A-Za-z_]\w*|%(?:\(\w+\))?[sdrf]|<%.*?%>"
)
# A template's own logic, which leaves no text behind.
_STATEMENT = re.compile(r"\{%.*?%\}|\{#.*?#\}|\{\{~?[#/].*?\}\}")
_YAML_VALUE = re.compile(r"\s*(?:- +)?(?:[\w-]+: +)?(.*)")


class Fragment(NamedTuple):
    """A stretch of one line of a file."""

    text: str
    line: int
    # Whether a placeholder or other text may follow it on the same line.
    is_open: bool = False
    # If it is a whole line with placeholders, the texts before, between and after them.
    around_values: tuple[str, ...] = ()


def _character(found: re.Match[str]) -> str:
    if len(found[1]) > 1:
        return chr(int(found[1][1:], 16))
    # A backslash at the end of a line joins the next line to it.
    return {"n": "\n", "r": "", "t": "\t", "\n": ""}.get(found[1], found[1])


def unescaped(written: str) -> str:
    """What the inside of a string literal stands for."""
    text = _ESCAPE.sub(_character, written)
    with contextlib.suppress(UnicodeError):
        # JSON writes an emoji as two escapes.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16")
    return text


def _of_text(text: str, line: int) -> Iterator[Fragment]:
    for piece in text.split("\n"):
        around_values = tuple(_PLACEHOLDER.split(_STATEMENT.sub("", piece).strip()))
        if len(around_values) == 1:
            around_values = ()
        yield Fragment(piece.strip(), line, piece.endswith(" "), around_values)
        between = _PLACEHOLDER.split(piece)
        if len(between) > 1:
            yield Fragment(piece.strip().replace("{{", "{").replace("}}", "}"), line)
            yield from (Fragment(each.strip(), line, True) for each in between)


def _of_literals(text: str, pattern: re.Pattern[str]) -> Iterator[Fragment]:
    line, position = 1, 0
    for found in pattern.finditer(text):
        if found[1]:
            line, position = line + text.count("\n", position, found.start()), found.start()
            quotes = 3 if found[1][:3] in ('"""', "'''") else 1
            for n, written in enumerate(found[1][quotes:-quotes].split("\n"), line):
                yield from _of_text(unescaped(written), n)
                if "\\" in written:
                    # It may be a raw string.
                    yield Fragment(written.strip(), n)


def _of_lines(text: str, yaml_lines: int) -> Iterator[Fragment]:
    for n, written in enumerate(text.split("\n"), 1):
        yield from _of_text(written, n)
        if n <= yaml_lines and (found := _YAML_VALUE.match(written)):
            value = found[1].strip()
            if value.startswith('"') or value.endswith('"'):
                value = unescaped(value.removeprefix('"').removesuffix('"'))
            elif value.startswith("'") or value.endswith("'"):
                value = value.removeprefix("'").removesuffix("'").replace("''", "'")
            yield from _of_text(value, n)


def fragments(path: str, text: str) -> list[Fragment]:
    """In the order of the file. Of one line, the whole comes before its parts."""
    name, text = path.lower(), text.replace("\r\n", "\n")
    if name.endswith((".py", ".toml")):
        found = _of_literals(text, _PYTHON_LITERAL)
    elif name.endswith((*CODE, ".json", ".jsonc")):
        found = _of_literals(text, _SCRIPT_LITERAL)
    else:
        front_matter = re.match(r"---\n.*?\n---", text, re.DOTALL)
        yaml_text = text if name.endswith(DATA) else front_matter[0] if front_matter else ""
        found = _of_lines(text, yaml_text.count("\n") + bool(yaml_text))
    return [fragment for fragment in dict.fromkeys(found) if fragment.text]
