"""Divides a document or a YAML file into nodes, and hands code to `scanning_code`."""

import re
from collections.abc import Iterator

import yaml

from shelfscope.base.findings import Unreadable
from shelfscope.prompts.edits.nodes import Literal, Logic, Node, Texts, key_of, template_pieces
from shelfscope.prompts.edits.scanning_code import CODE_SUFFIXES, code_nodes

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)---[ \t]*\n", re.DOTALL)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def nodes_of(path: str, text: str) -> list[Node]:
    """The file's logic and literals, in order. Raises Unreadable for YAML that is not valid."""
    name = path.lower()
    if name.endswith(CODE_SUFFIXES):
        return code_nodes(name, text)
    if name.endswith((".yaml", ".yml")):
        return _yaml_nodes(text, 1)
    nodes: list[Node] = []
    start = 0
    if matter := _FRONT_MATTER.match(text):
        try:
            nodes = _yaml_nodes(matter[1], 2)
        except Unreadable:
            # Hosts load front matter that is not valid YAML, such as with a colon in a value.
            nodes = list(_loose_front_matter(matter[1]))
        start = matter.end()
    line = text.count("\n", 0, start) + 1
    body = Literal(line, tuple(template_pieces(text[start:], line)))
    return [*nodes, Logic(line - 1, key_of("body")), Texts((body,))]


def _loose_front_matter(text: str) -> Iterator[Node]:
    for line, written in enumerate(text.splitlines(), 2):
        key, _, value = written.partition(": ")
        yield Logic(line, key_of(key))
        yield Texts((Literal(line, tuple(template_pieces(value, line))),))


def _yaml_nodes(text: str, first_line: int) -> list[Node]:
    """Keys and structure are logic. Values are literals, as a YAML parser gives them."""
    nodes: list[Node] = []
    # For each open collection: whether a key comes next, or None for a list.
    expects_key: list[bool | None] = []
    try:
        for event in yaml.parse(text, _LOADER):
            line = first_line + (event.start_mark.line if event.start_mark else 0)
            is_key = bool(expects_key and expects_key[-1])
            if isinstance(event, yaml.NodeEvent) and expects_key and expects_key[-1] is not None:
                expects_key[-1] = not is_key
            if isinstance(event, yaml.ScalarEvent) and not is_key:
                _add_value(nodes, _yaml_literal(event, line, text, first_line))
            elif isinstance(event, yaml.ScalarEvent):
                nodes.append(Logic(line, key_of(f"{len(expects_key)} {event.value}")))
            elif isinstance(event, yaml.AliasEvent):
                nodes.append(Logic(line, key_of(f"*{event.anchor}")))
            elif isinstance(event, yaml.CollectionStartEvent):
                expects_key.append(True if isinstance(event, yaml.MappingStartEvent) else None)
            elif isinstance(event, yaml.CollectionEndEvent):
                expects_key.pop()
                nodes.append(Logic(line, key_of("end")))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = first_line + (mark.line if mark else 0)
        raise Unreadable("bad-yaml", "it is not valid YAML", "Fix it first.", line) from None
    return nodes


def _add_value(nodes: list[Node], literal: Literal) -> None:
    """Two values with no key between them are items of one list."""
    if nodes and isinstance(last := nodes[-1], Texts):
        nodes[-1] = Texts((*last.items, literal))
    else:
        nodes.append(Texts((literal,)))


def _yaml_literal(event: yaml.ScalarEvent, line: int, text: str, first_line: int) -> Literal:
    if event.style == "|":
        return Literal(line + 1, tuple(template_pieces(event.value, line + 1)))
    line += event.style == ">"
    if event.end_mark is None or first_line + event.end_mark.line <= line:
        return Literal(line, tuple(template_pieces(event.value, line, counts_lines=False)))
    # The file's lines are folded into longer ones. Cut the value where each of them starts.
    written = text.split("\n")[line - first_line : event.end_mark.line + 1]
    starts, position = [(0, line)], 0
    for number, one in enumerate(written, line):
        opening = one.strip().strip("\"'")[:40]
        found = event.value.find(opening, position) if opening else -1
        if found > 0 and number > line:
            starts.append((found, number))
        position = found + len(opening) if found >= 0 else position
    ends = [start for start, _ in starts[1:]] + [len(event.value)]
    pieces = (
        piece
        for (start, number), end in zip(starts, ends, strict=True)
        for piece in template_pieces(event.value[start:end], number, counts_lines=False)
    )
    return Literal(line, tuple(pieces))
