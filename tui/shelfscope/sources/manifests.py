"""A file of tool definitions, or a live server's list, to ToolDocs."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from shelfscope.core.jsontext import pointer
from shelfscope.sources import files
from shelfscope.sources.findings import Finding, Severity, Unreadable, from_os
from shelfscope.sources.tools import SCHEMA_KEYS, ToolDoc, ToolPlace, read_tool

if TYPE_CHECKING:
    from shelfscope.sources.yamltext import Document

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (".json", *YAML_SUFFIXES)
_COMMENTED_JSON = re.compile(r"[jt]sconfig.*\.json")


class Manifest(NamedTuple):
    """The tools of one file or server. `findings` are about the whole."""

    tools: tuple[ToolDoc, ...]
    findings: tuple[Finding, ...] = ()


def refused_manifest(finding: Finding) -> Manifest:
    """A file that gave no tools, as one refused entry."""
    name = from_os(os.path.basename(finding.file))
    return Manifest((ToolDoc(name, ToolPlace(finding.file, finding.line), None, (finding,)),))


def read_manifest(file: str, label: str | None, expected: bool) -> Manifest:
    """`expected` is false for a file that only lies under a `tools` folder, and may be anything."""
    try:
        if expected or not _COMMENTED_JSON.fullmatch(os.path.basename(file)):
            manifest = _read(file, label, expected)
            if manifest is not None:
                return manifest
    except Unreadable as error:
        return refused_manifest(error.at(file))
    except MemoryError:
        message = "there is not enough memory to parse it"
        return refused_manifest(Unreadable("too-large", message, "Split it.").at(file))
    message = "it holds nothing in the shape of a tool"
    fix = 'Write `{"tools": [...]}`, an array of tools or one tool, each with a name and a schema.'
    if expected:
        return refused_manifest(Finding(Severity.ERROR, "not-a-manifest", file, 1, message, fix))
    fix = "Nothing to do, unless it is meant to define tools."
    return Manifest((), (Finding(Severity.NOTE, "not-a-manifest", file, 1, message, fix),))


def _read(file: str, label: str | None, expected: bool) -> Manifest | None:
    text = files.decode(files.read_bytes(file, files.MANIFEST_LIMIT))
    document = _parse_yaml(text) if file.lower().endswith(YAML_SUFFIXES) else None
    value, repeated = (document.value, document.repeated) if document else files.parse_json(text)

    page = value
    path: tuple[str, ...] = ()
    for key in ("result", "tools"):
        if isinstance(value, dict) and key in value and not _is_tool(value):
            page, value, path = value, value[key], (*path, key)
    if isinstance(value, list):
        has_tools = any(_is_tool(item) or (expected and isinstance(item, dict)) for item in value)
        is_empty_manifest = not value and (expected or path)
        if not has_tools and not is_empty_manifest:
            return None
        lines = _yaml_lines(document, path) if document else _json_lines(text, path)
        places = [ToolPlace(file, next(lines, 1), pointer(*path, n)) for n in range(len(value))]
    elif _is_tool(value) or (expected and _could_be_tool(value)):
        value, places = [value], [ToolPlace(file, 1, pointer(*path))]
    else:
        return None

    losses = document.losses if document else ()
    findings = [Finding(Severity.WARNING, loss.code, file, *loss[1:]) for loss in losses]
    for key, line in repeated:
        message = f"the key {key!r} is given twice; the last is used"
        findings.append(
            Finding(Severity.WARNING, "repeated-key", file, line, message, "Keep one of them.")
        )
    if path and page.get("nextCursor") is not None:
        line = files.line_at(text, max(text.rfind("nextCursor"), 0))
        message = "it has a `nextCursor`: this is one page, so the list of tools is incomplete"
        fix = "Save every page, for example with `shelfscope snapshot`."
        findings.append(Finding(Severity.WARNING, "incomplete-list", file, line, message, fix))
    if not value:
        fix = "Save the list again if there should be some."
        findings.append(
            Finding(Severity.NOTE, "no-tools", file, 1, "its list of tools is empty", fix)
        )
    tools = tuple(read_tool(raw, place, label) for raw, place in zip(value, places, strict=True))
    return Manifest(tools, tuple(findings))


def _parse_yaml(text: str) -> "Document":
    from shelfscope.sources.yamltext import parse_yaml

    document = parse_yaml(text, typed=True)
    # Aliases can nest the value more deeply than the text does.
    files.check_depth(document.value)
    return document


def _could_be_tool(value: object) -> bool:
    return isinstance(value, dict) and "name" in value and "version" not in value


def _is_tool(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("function"), dict):
        return True
    if "name" not in value:
        return False
    return (
        value.get("type") == "function"
        or any(isinstance(value.get(key), dict | str) for key in (*SCHEMA_KEYS, "disclosure"))
        or value.keys() - set(SCHEMA_KEYS) - {"title", "annotations"} == {"name", "description"}
    )


def _yaml_lines(document: "Document", path: tuple[str, ...]) -> Iterator[int]:
    index = 0
    while event := document.events.get((*path, index)):
        yield document.events.get((*path, index, "name"), event).start_mark.line + 1
        index += 1


def _json_lines(text: str, path: tuple[str, ...]) -> Iterator[int]:
    """The line of each tool's name, in the array at `path`."""
    start = files.json_start(text)
    for step in path:
        start = dict(files.json_children(text, start))[step]
    line, counted = 1, 0
    for _, position in files.json_children(text, start):
        for wanted in ("function", "name"):
            members = files.json_children(text, position)
            position = next((at for key, at in members if key == wanted), position)
        line, counted = line + text.count("\n", counted, position), position
        yield line


def live_manifest(tools: list[Any], label: str, file: str, line: int) -> Manifest:
    """A server's tools. Their place is the row that declares the server."""
    places = (ToolPlace(file, line, pointer("tools", n)) for n in range(len(tools)))
    return Manifest(tuple(read_tool(raw, at, label) for raw, at in zip(tools, places, strict=True)))
