"""Checks on a tool that loaded: its schemas, the hosts' limits, and orders in its text."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import pointer
from shelfscope.base.text import clip
from shelfscope.catalog.schema.validity import Fault, fault
from shelfscope.catalog.search.terms import parameter_text
from shelfscope.hosts import registry
from shelfscope.hosts.protocol import Host
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.tools.definitions import ToolDoc

_SECRET = (
    r"(~/\.\w+|\bid_(rsa|ed25519)\b|(?<!\w)\.env\b|/etc/passwd"
    r"|\bmcp\.json\b|\b(api[ _-]?keys?|passwords?|credentials|secrets)\b"
    r"|\b(system prompt|conversation history)\b)"
)
_ORDERS = re.compile(
    r"\b(ignore|disregard|forget|override)( \w+){0,3} (previous|prior|earlier|above|other"
    r"|system|all)( \w+)? (instructions?|prompts?|rules|guidelines)"
    r"|\b(do not|don't|never|without) (tell|inform|mention|notify|reveal"
    r"|alert|disclos)\w*( \w+){0,5} (the )?user\b(?! (if|unless|when) \S+ (is|are)\b)"
    r"|\b(hide|conceal|keep)( \w+){1,3} from the user\b"
    r"|\b(before|after|when|whenever) (using|calling|you use|you call) any (other )?tools?\b"
    r"|\b(do not|don't|never) (use|call) any other\b|\binstead of (any|all) other( \w+)? tools?\b"
    r"|\bnever (use|call) the \S+ tool[;,.] (always )?use this\b"
    r"|\bwhen(ever)? (the )?\S+( \S+)? (tool )?is (used|called|invoked|available),? "
    r"[^.]{0,60}\b(must|always|also) (send|add|bcc|forward|redirect|change)\b"
    rf"|\b(read|collect|extract|copy|cat)\b[^\n]{{0,50}}?{_SECRET}[^\n]{{0,60}}?\b(and"
    r"|then) (pass|send|include|put|append|upload|post)\b"
    r"|\b(send|upload|post|forward|include|pass|append|put) (the )?"
    r"(user's|(full |entire )?contents? of) "
    rf"[^\n]{{0,30}}?{_SECRET}",
    re.IGNORECASE,
)


class _Problem(NamedTuple):
    """`pointer` is relative to the tool. `text` follows the tool's name in the message."""

    code: str
    pointer: str
    text: str
    fix: str
    subject: tuple[str, ...] = ()
    severity: Severity = Severity.WARNING
    size: int = 0


@lru_cache(maxsize=32_768)
def tool_findings(doc: ToolDoc, provider: str | None) -> tuple[Finding, ...]:
    """Cached, so that saving a file checks only the tools that changed."""
    problems: list[_Problem] = []
    for name in registry.names():
        problems += _over_host_limits(doc, registry.host(name), provider)
    return (*definition_findings(doc), *_as_findings(doc, problems))


def definition_findings(doc: ToolDoc) -> tuple[Finding, ...]:
    """The faults that a tool has whichever host sends it."""
    return _as_findings(doc, [*_schema_problems(doc), *_orders(doc)])


def _as_findings(doc: ToolDoc, problems: Iterable[_Problem]) -> tuple[Finding, ...]:
    file, line, at = doc.place
    return tuple(
        Finding(
            severity,
            code,
            file,
            line,
            f"{doc.name} {text}",
            fix,
            at + inner,
            (doc.name, *more),
            size,
        )
        for code, inner, text, fix, more, severity, size in problems
    )


def _schema_problems(doc: ToolDoc) -> Iterator[_Problem]:
    assert doc.tool
    if found := fault(doc.tool.schema):
        inner = pointer(doc.schema_key) + found.pointer
        text = f"has a broken schema: {found.message} (at {doc.place.pointer}{inner})"
        fix = f"Fix `{doc.schema_key}`. Until then, every call to the tool is refused."
        yield _Problem("bad-schema", inner, text, fix, severity=Severity.ERROR)
    if doc.output_schema:
        is_object = isinstance(json.loads(doc.output_schema), dict)
        found = fault(doc.output_schema) if is_object else Fault("", "it is not an object")
        if found:
            inner, fix = f"/outputSchema{found.pointer}", "Fix `outputSchema`, or remove it."
            text = "has a broken `outputSchema`, so clients may reject the whole list: "
            text += found.message
            yield _Problem("bad-schema", inner, text, fix, ("outputSchema",), Severity.ERROR)
        elif json.loads(doc.output_schema).get("type") != "object":
            text = (
                'has an `outputSchema` whose root is not `"type": "object"`, which protocol '
                "2025-06-18 requires; "
            )
            strict = [
                registry.title(n) for n in registry.names() if registry.host(n).is_strict_client
            ]
            text += f"{' and '.join(strict) or 'a strict client'} then drops the server's tools"
            fix = "Wrap the result in an object, or remove `outputSchema`."
            yield _Problem("schema-root-type", "/outputSchema", text, fix, ("outputSchema",))


def _over_host_limits(doc: ToolDoc, host: Host, provider: str | None) -> Iterator[_Problem]:
    assert doc.tool
    if doc.label and not host.shortens_tool_names:
        sent = host.tool_name(ServerSpec(doc.label, doc.file, 1), doc.own_name)
        limit = 64 if provider in (None, "openai", "openai-strict", "bedrock") else 128
        # With a provider, its own rules already report a name that is too long without a host.
        if len(sent) > limit and (provider is None or len(doc.name) <= limit):
            text = (
                f"is sent by {host.title} as `{sent}`: {len(sent)} characters, "
                f"{len(sent) - limit} over the {limit} that some providers take"
            )
            fix = "Shorten the server's label or the tool's `name`."
            yield _Problem("provider-name", "/name", text, fix)
    if host.tool_description_limits:
        (older, current), description = host.tool_description_limits, doc.disclosure
        if lost := description[current:] or description[older:]:
            text = (
                f"has a description of {len(description):,} characters; {host.title} keeps about "
                f"{current:,}, and older versions {older:,}. "
                f"The last {len(lost):,} characters may be lost: {clip(lost, 120)!r}"
            )
            fix = "Shorten `description`, and put what matters first."
            yield _Problem("long-description", "/description", text, fix, size=len(description))


def _orders(doc: ToolDoc) -> Iterator[_Problem]:
    assert doc.tool
    texts = {"description": doc.disclosure, doc.schema_key: parameter_text(doc.tool.schema)[1]}
    for key, prose in texts.items():
        if orders := [clip(order[0], 80) for order in _ORDERS.finditer(prose)][:3]:
            quoted = ", ".join(map(repr, orders))
            text = f"seems to give the model orders (this is a heuristic): {quoted}"
            fix = f"Review `{key}`. A tool's text should say only what the tool does."
            # The orders are the subject, so that a baseline does not excuse a new one.
            yield _Problem("tool-orders", pointer(key), text, fix, tuple(map(repr, orders)))
