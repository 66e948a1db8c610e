"""A file of tool definitions, or a live server's list, to ToolDocs."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from shelfscope.base import files
from shelfscope.base.encoding import decode
from shelfscope.base.findings import Finding, Severity, Unreadable, from_os
from shelfscope.base.jsontext import dig, pointer, text_of
from shelfscope.base.text import clip
from shelfscope.sources.tools.definitions import (
    SCHEMA_KEYS,
    WRAPPERS,
    ToolDoc,
    ToolPlace,
    read_tool,
)

if TYPE_CHECKING:
    from shelfscope.sources.formats.yaml_text import Document

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (".json", *YAML_SUFFIXES)
_DECLARATIONS = ("functionDeclarations", "function_declarations")
# Gemini and Bedrock turn a tool of their own on with a key, in either case.
_TURNED_ON_BY_KEY = re.compile(
    r"(?i)google_?(search(_?retrieval)?|maps)|code_?execution|url_?context|file_?search"
    r"|computer_?use|retrieval|system_?tool"
)
_Path = tuple[str | int, ...]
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
        if expected or error.code != "bad-yaml" or _may_define_tools(file):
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


def _may_define_tools(file: str) -> bool:
    """For YAML that we cannot parse, such as a template or a file of several documents."""
    try:
        text = decode(files.read_bytes(file, files.MANIFEST_LIMIT))
    except Unreadable:
        return True
    keys = (r"(tools|(- )?name|functionDeclarations):", r"[ -]*(description|input_?[sS]chema):")
    return all(re.search(r"(?m)^\W{0,3}?" + key, text) for key in keys)


def _read(file: str, label: str | None, expected: bool) -> Manifest | None:
    text = decode(files.read_bytes(file, files.MANIFEST_LIMIT))
    document = _parse_yaml(text) if file.lower().endswith(YAML_SUFFIXES) else None
    value, repeated = (document.value, document.repeated) if document else files.parse_json(text)

    page = value
    path: tuple[str, ...] = ()
    for key in ("result", "toolConfig", "tools", *_DECLARATIONS):
        if isinstance(value, dict) and key in value and not _is_tool(value):
            page, value, path = value, value[key], (*path, key)
    if isinstance(value, list):
        has_tools = any(
            _is_tool(item) or _group_key(item) or (expected and isinstance(item, dict))
            for item in value
        )
        is_empty_manifest = not value and (expected or path)
        if not has_tools and not is_empty_manifest:
            return None
        lines_at = (
            partial(_yaml_lines, document)
            if document
            else partial(_json_lines, text, bool(repeated))
        )
        namespace = text_of(page.get("name")) if dig(page, "type") == "namespace" else ""
        found = list(_ungrouped(value, path, file, lines_at, namespace))
    elif _is_tool(value) or (expected and _could_be_tool(value)):
        found = [(value, ToolPlace(file, 1, pointer(*path)))]
    else:
        return None

    findings = [
        Finding(Severity.WARNING, code, file, line, message, fix, subject=subject)
        for code, line, message, fix, subject in (document.losses if document else ())
    ]
    for key, line in repeated:
        message, fix = f"the key {key!r} is given twice; the last is used", "Keep one of them."
        findings.append(
            Finding(Severity.WARNING, "repeated-key", file, line, message, fix, subject=(key,))
        )
    if path and page.get("nextCursor") is not None:
        line = files.line_at(text, max(text.rfind("nextCursor"), 0))
        message = "it has a `nextCursor`: this is one page, so the list of tools is incomplete"
        fix = "Save every page, for example with `shelfscope snapshot`."
        findings.append(Finding(Severity.WARNING, "incomplete-list", file, line, message, fix))
    if not found:
        fix = "Save the list again if there should be some."
        findings.append(
            Finding(Severity.NOTE, "no-tools", file, 1, "its list of tools is empty", fix)
        )
    tools = []
    for raw, place in found:
        if kind := clip(_providers_own(raw), 60):
            message = f"{kind} is the provider's own tool, and has no definition to read"
            note = Finding(
                Severity.NOTE, "built-in-tool", file, place.line, message, "Nothing to do."
            )
            findings.append(note._replace(pointer=place.pointer, subject=(kind,)))
        else:
            tools.append(read_tool(raw, place, label))
    return Manifest(tuple(tools), tuple(findings))


def _providers_own(item: object) -> str:
    """The kind of a tool that a request only turns on, such as a web search; else empty."""
    if not isinstance(item, dict) or _is_tool(item) or "name" in item:
        return ""
    kind = text_of(item.get("type"))
    if kind in ("function", "custom", "object") or item.keys() & {*SCHEMA_KEYS}:
        return kind if kind == "tool_search" else ""
    return kind or next((key for key in item if _TURNED_ON_BY_KEY.fullmatch(str(key))), "")


def _group_key(item: object) -> str | None:
    """The key under which Gemini's declarations, or an OpenAI namespace, hold several tools."""
    keys = ("tools",) if dig(item, "type") == "namespace" else _DECLARATIONS
    return next((key for key in keys if isinstance(dig(item, key), list)), None)


def _ungrouped(
    items: list[Any],
    path: _Path,
    file: str,
    lines_at: Callable[[_Path], Iterator[int]],
    namespace: str,
) -> Iterator[tuple[object, ToolPlace]]:
    lines = lines_at(path)
    for n, item in enumerate(items):
        place, key = ToolPlace(file, next(lines, 1), pointer(*path, n)), _group_key(item)
        if key:
            yield from _ungrouped(
                item[key], (*path, n, key), file, lines_at, text_of(item.get("name"))
            )
        elif namespace and text_of(dig(item, "name")):
            yield item | {"name": f"{namespace.removesuffix('__')}__{item['name']}"}, place
        elif not (isinstance(item, dict) and item.keys() == {"cachePoint"}):
            yield item, place


def _parse_yaml(text: str) -> "Document":
    from shelfscope.sources.formats.yaml_text import parse_yaml

    document = parse_yaml(text, typed=True)
    # Aliases can nest the value more deeply than the text does.
    files.check_depth(document.value)
    return document


def _could_be_tool(value: object) -> bool:
    return isinstance(value, dict) and "name" in value and "version" not in value


def _is_tool(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if any(isinstance(value.get(wrapper), dict) for wrapper in WRAPPERS):
        return True
    if "name" not in value:
        return False
    return (
        value.get("type") == "function"
        or any(isinstance(value.get(key), dict | str) for key in (*SCHEMA_KEYS, "disclosure"))
        or value.keys() - set(SCHEMA_KEYS) - {"title", "annotations"} == {"name", "description"}
    )


def _yaml_lines(document: "Document", path: _Path) -> Iterator[int]:
    index = 0
    while event := document.events.get((*path, index)):
        yield document.events.get((*path, index, "name"), event).start_mark.line + 1
        index += 1


def _json_lines(text: str, has_repeats: bool, path: _Path) -> Iterator[int]:
    """The line of each tool's name, in the array at `path`."""
    start = files.json_start(text)
    for step in path:
        starts = (at for key, at in files.json_children(text, start) if key == step)
        # Of a repeated key the last counts. Looking for it costs a pass over the first's value.
        start = max(starts) if has_repeats else next(starts)
    line, counted = 1, 0
    for _, position in files.json_children(text, start):
        position = _name_in(text, position)
        line, counted = line + text.count("\n", counted, position), position
        yield line


def _name_in(text: str, start: int) -> int:
    """Where the name of the tool at `start` is, or `start` if it has none."""
    for key, at in files.json_children(text, start):
        if key == "name":
            return at
        if key in WRAPPERS and text[at] == "{":
            return _name_in(text, at)
    return start


def live_manifest(tools: list[Any], label: str, file: str, line: int) -> Manifest:
    """A server's tools. Their place is the row that declares the server."""
    places = (ToolPlace(file, line, pointer("tools", n)) for n in range(len(tools)))
    return Manifest(tuple(read_tool(raw, at, label) for raw, at in zip(tools, places, strict=True)))
