"""Every admitted tool, under its final name, against one provider's limits."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from shelfscope.core.jsontext import pointer
from shelfscope.core.text import clip
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.snapshot import Snapshot
from shelfscope.sources.tools import ToolDoc

_PLAIN = "letters, digits, `_` and `-`"
_NAMES = {
    "mcp": (r"[A-Za-z0-9_.-]{1,128}", "1 to 128 letters, digits, `_`, `.` and `-`"),
    "anthropic": (r"[A-Za-z0-9_-]{1,128}", f"1 to 128 {_PLAIN}"),
    "openai": (r"[A-Za-z0-9_-]{1,128}", f"1 to 64 {_PLAIN} (128 in Responses)"),
    "gemini": (
        r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
        "a letter or `_`, then up to 127 letters, digits, `_`, `.`, `:` and `-`",
    ),
}
PROVIDERS = tuple(_NAMES)
# Limits that are known only at second hand are warnings.
_MOST_TOOLS: dict[str, tuple[int, Severity]] = {
    "openai": (128, Severity.WARNING),
    "gemini": (512, Severity.ERROR),
}


class _Breach(NamedTuple):
    severity: Severity
    code: str
    pointer: str
    message: str
    fix: str


def provider_findings(snapshot: Snapshot, provider: str) -> list[Finding]:
    """Where the admitted tools break the limits of one provider."""
    docs = [entry.doc for entry in snapshot.admitted.values() if isinstance(entry.doc, ToolDoc)]
    findings = []
    for doc in docs:
        file, line, at = doc.place
        for severity, code, inner, message, fix in _breaches(doc, provider):
            message = f"{provider}: {doc.name} {message} (at {at + inner})"
            findings.append(Finding(severity, code, file, line, message, fix, at + inner))
    most, severity = _MOST_TOOLS.get(provider, (len(docs), Severity.NOTE))
    if len(docs) > most:
        file, line, at = docs[most].place
        sent = len(snapshot.view.tool_defs())
        message = (
            f"{provider}: {len(docs):,} tools are admitted, and a request may hold {most}; "
            f"the mode {snapshot.mode.name} sends {sent:,}"
        )
        fix = "A host that sends them all is refused. Admit fewer, or keep most of them dormant."
        findings.append(Finding(severity, "provider-count", file, line, message, fix, at))
    return findings


def _breaches(doc: ToolDoc, provider: str) -> Iterator[_Breach]:
    pattern, rule = _NAMES[provider]
    fix = "Rename it; a manifest's `label` also turns other characters into `_`."
    if not re.fullmatch(pattern, doc.name):
        # MCP says "should" of names.
        severity: Severity = Severity.WARNING if provider == "mcp" else Severity.ERROR
        yield _Breach(severity, "provider-name", "/name", f"has a name that is not {rule}", fix)
    elif provider == "openai" and len(doc.name) > 64:
        message = "has a name of over 64 characters, which Chat rejects and Responses takes"
        yield _Breach(
            Severity.ERROR, "provider-name", "/name", message, "Shorten the name or its label."
        )
    if doc.tool and doc.schema_key:
        for severity, path, message, fix in _schema_breaches(json.loads(doc.tool.schema), provider):
            yield _Breach(severity, "provider-schema", pointer(doc.schema_key, *path), message, fix)


def _schema_breaches(
    schema: dict[str, Any], provider: str
) -> Iterator[tuple[Severity, tuple[str | int, ...], str, str]]:
    from shelfscope.core.schema.soundness import patterns_of, subschemas

    if provider == "mcp" and schema.get("type") != "object":
        yield (
            Severity.ERROR,
            (),
            "has a schema whose root is not an object",
            'Add `"type": "object"`.',
        )
    if provider == "anthropic":
        for key in ("oneOf", "anyOf", "allOf"):
            if key in schema:
                yield (
                    Severity.WARNING,
                    (key,),
                    f"has `{key}` at its schema's root",
                    "Move it into a property.",
                )
    for path, node in subschemas(schema):
        kind, properties = node.get("type"), node.get("properties")
        is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
        if provider in ("openai", "gemini") and is_array and "items" not in node:
            yield (
                Severity.WARNING,
                path,
                "has an array with no `items`",
                "Say what the array holds.",
            )
        if provider == "openai":
            for step, pattern in patterns_of(node):
                if re.search(r"\\[pP]\{", pattern):
                    yield (
                        Severity.WARNING,
                        path + step,
                        "has `\\p{…}` in a pattern",
                        "List the characters.",
                    )
        if provider == "anthropic" and isinstance(properties, dict):
            for key in properties:
                if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key):
                    fix = "Use 1 to 64 letters, digits, `_`, `.` and `-`."
                    message = f"has the property key {clip(key, 80)!r}"
                    yield Severity.WARNING, (*path, "properties", key), message, fix
