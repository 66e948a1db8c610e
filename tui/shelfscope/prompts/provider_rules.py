"""Every admitted tool, under its final name, against one provider's limits."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import pointer
from shelfscope.sources.snapshot import Snapshot
from shelfscope.sources.tools.definitions import ToolDoc

_PLAIN = "letters, digits, `_` and `-`"
_NAMES = {
    "mcp": (r"[A-Za-z0-9_.-]{1,128}", "1 to 128 letters, digits, `_`, `.` and `-`"),
    "anthropic": (r"[A-Za-z0-9_-]{1,128}", f"1 to 128 {_PLAIN}"),
    **dict.fromkeys(
        ("openai", "openai-strict"),
        (r"[A-Za-z0-9_-]{1,128}", f"1 to 64 {_PLAIN} (128 in Responses)"),
    ),
    "bedrock": (r"[A-Za-z0-9_-]{1,64}", f"1 to 64 {_PLAIN}"),
    "gemini": (
        r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
        "a letter or `_`, then up to 127 letters, digits, `_`, `.`, `:` and `-`",
    ),
}
PROVIDERS = tuple(_NAMES)
_MOST_STRICT = 20
# Limits that are known only at second hand are warnings.
_MOST_TOOLS: dict[str, tuple[int, Severity]] = {
    "openai": (128, Severity.WARNING),
    "openai-strict": (128, Severity.WARNING),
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
    findings = [finding for doc in docs for finding in tool_breaches(doc, provider)]
    mode = f"the mode {snapshot.mode.name} sends {len(snapshot.view.core_names):,}"
    return findings + count_findings(docs, provider, mode)


def tool_breaches(doc: ToolDoc, provider: str) -> Iterator[Finding]:
    """Where one tool breaks a provider's limits."""
    file, line, at = doc.place
    for severity, code, inner, message, fix in _breaches(doc, provider):
        message = f"{provider}: {doc.name} {message} (at {at + inner})"
        yield Finding(severity, code, file, line, message, fix, at + inner)


def count_findings(docs: Sequence[ToolDoc], provider: str, mode: str = "") -> list[Finding]:
    """Whether there are too many tools. If they are only admitted, `mode` says what is sent."""
    findings = []
    most, severity = _MOST_TOOLS.get(provider, (len(docs), Severity.NOTE))
    if len(docs) > most:
        file, line, at = docs[most].place
        message = f"{provider}: {len(docs):,} tools were sent, and a request may hold {most}"
        fix = "Send fewer."
        if mode:
            message = f"{message.replace('were sent', 'are in the Catalog')}; {mode}"
            fix = "A host that sends them all is refused. Load fewer, or send only some in full."
        findings.append(
            Finding(severity, "provider-count", file, line, message, fix, at, (), len(docs))
        )
    strict = [doc for doc in docs if doc.is_strict]
    if provider == "anthropic" and len(strict) > _MOST_STRICT:
        message = (
            f"anthropic: {len(strict)} tools are `strict`, and a request may hold {_MOST_STRICT}"
        )
        file, line, at = strict[_MOST_STRICT].place
        findings.append(
            Finding(
                Severity.WARNING, "provider-count", file, line, message, "Make fewer strict.", at
            )
        )
    return findings


def _breaches(doc: ToolDoc, provider: str) -> Iterator[_Breach]:
    from shelfscope.prompts.provider_schemas import schema_breaches

    pattern, rule = _NAMES[provider]
    fix = "Rename it; a manifest's `label` also turns other characters into `_`."
    if not re.fullmatch(pattern, doc.name):
        # MCP says "should" of names.
        severity: Severity = Severity.WARNING if provider == "mcp" else Severity.ERROR
        yield _Breach(severity, "provider-name", "/name", f"has a name that is not {rule}", fix)
    elif provider.startswith("openai") and len(doc.name) > 64:
        message = "has a name of over 64 characters, which Chat rejects and Responses takes"
        yield _Breach(
            Severity.ERROR, "provider-name", "/name", message, "Shorten the name or its label."
        )
    if provider == "bedrock" and any(f.code == "no-tool-description" for f in doc.findings):
        yield _Breach(
            Severity.ERROR,
            "provider-schema",
            "/description",
            "has an empty description",
            "Write one.",
        )
    takes_any_schema = provider == "gemini" and "json" in doc.schema_key.lower()
    if doc.tool and doc.schema_key and not takes_any_schema:
        for path, message, fix, severity in schema_breaches(
            json.loads(doc.tool.schema), provider, doc.is_strict
        ):
            yield _Breach(severity, "provider-schema", pointer(doc.schema_key, *path), message, fix)
