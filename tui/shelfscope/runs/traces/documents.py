"""The JSON objects in a file of traces, however the file lays them out."""

import re
from typing import NamedTuple

from shelfscope.base import files
from shelfscope.base.encoding import to_text
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, record_of
from shelfscope.runs.record_lines import parse


class Documents(NamedTuple):
    """The objects of a file, each after the line that it starts on."""

    objects: list[tuple[int, Record]]
    # The lines that hold no JSON object, in a file that has one on each line.
    bad_lines: list[int]
    # The first line that has each span's id, in a file whose objects take many lines.
    id_lines: dict[str, int]


def read_documents(data: bytes, own_key: re.Pattern[str], id_key: str) -> Documents:
    """Read one object, an array of them, or one on each line. Raises Unreadable.

    `own_key` matches a key that the format's objects have, and `id_key` holds a span's id.
    """
    text = to_text(data)
    try:
        value = files.parse_json(text)[0]
    except Unreadable:
        lines = text.split("\n")
        is_array = text.lstrip().startswith("[")
        if is_array or not any(parse(line.encode()) for line in lines if own_key.search(line)):
            raise
        return _from_lines(lines)
    if isinstance(value, list):
        places = files.json_items(text, files.json_start(text))
        objects = [(line, record_of(item)) for item, (_, line) in zip(value, places, strict=True)]
    else:
        objects = [(1, record_of(value))]
    return Documents(objects, [], _id_lines(text, id_key))


def _from_lines(lines: list[str]) -> Documents:
    documents = Documents([], [], {})
    for number, line in enumerate(lines, 1):
        record = parse(line.encode()) if line.strip() else {}
        if record:
            documents.objects.append((number, record))
        # A last line with no line end may still be being written.
        elif record is None and number < len(lines):
            documents.bad_lines.append(number)
    return documents


def _id_lines(text: str, id_key: str) -> dict[str, int]:
    lines: dict[str, int] = {}
    line, counted = 1, 0
    for found in re.finditer(rf'"{id_key}"\s*:\s*"([^"]*)"', text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        lines.setdefault(found[1], line)
    return lines
