"""What the program that reads a docstring does to its lines, which differs between frameworks."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from shelfscope.prompts.edits.nodes import Literal
from shelfscope.prompts.edits.patterns import CannotApply
from shelfscope.prompts.edits.rewriting import Layout, as_it_is, indented
from shelfscope.prompts.edits.targets import Target

_LANGCHAIN = re.compile(r"\b(from|import) lang(chain|graph)")
# These remove a docstring's indentation, and read its `Args:` with the library griffe.
_GRIFFE = re.compile(r"\b(from|import) (pydantic_ai|agents)\b")
# The decorators and the first line of a function or a class.
_HEADER = re.compile(r"^[ \t]*(?:@(?s:.*?))??^[ \t]*(?:async +)?(def|class) ", re.MULTILINE)
_PARSES = re.compile(r"parse_docstring *= *True")
# A parameter's further lines, as the Google style indents them.
_CONTINUATION = "\n" + " " * 8


def docstring_layout(
    new: Literal, code_before: str, program: str, target: Target, examples: Sequence[str]
) -> Layout | None:
    """The layout of a part of a docstring that was sent in `target`, or None if it is not known.

    `code_before` is the file up to that part, and `program` is the code of all the source files.
    `examples` are the file's other docstrings, as they were sent.
    """
    header = [None, *_HEADER.finditer(code_before)][-1]
    is_langchain = bool(_LANGCHAIN.search(program))
    is_griffe = bool(_GRIFFE.search(program)) and not is_langchain
    if header and header[1] == "class":
        return as_it_is if "pydantic" in program else None
    is_parsed = is_langchain and bool(header and _PARSES.search(header[0]))
    if "properties" in target.path:
        if is_parsed or is_griffe:
            return partial(_parameter, " " if is_parsed else "\n")
        return None
    if is_parsed:
        return lambda text: text.replace("\n\n", " ")
    if is_griffe:
        return _without_sections
    if is_langchain and not new.indent:
        return as_it_is
    # Python keeps the indentation in `__doc__` before version 3.13, so only an example can tell.
    keeps_indent = {not re.search(r"\n\S", example) for example in examples}
    if keeps_indent == {True}:
        is_stripped = all(example == example.strip() for example in examples)
        return partial(indented, new.indent) if new.indent and is_stripped else None
    is_cleaned = "getdoc(" in program and "__doc__" not in program and not is_langchain
    return _without_sections if keeps_indent == {False} or (is_cleaned and not examples) else None


def examples_of(literals: Iterator[Literal], targets: Sequence[Target]) -> list[str]:
    """Each description that shows whether a docstring's indentation was sent."""
    first_lines = tuple(
        literal.pieces[0].text.strip() + "\n"
        for literal in literals
        if literal.indent and literal.pieces and literal.pieces[0].text
    )
    return [target.text for target in targets if target.text.startswith(first_lines)]


def _parameter(glue: str, text: str) -> str:
    if re.search(r"\n(?! {8}\S)", text):
        raise CannotApply("a parameter's further lines must be indented four spaces more than it")
    return text.replace(_CONTINUATION, glue)


def _without_sections(text: str) -> str:
    if re.search(r"^[\w ]+:.*\n[ \t]+\S", text, re.MULTILINE):
        raise CannotApply("it has a section with a heading, which a framework may leave out")
    return text
