"""What is wrong with a tool that loaded, whatever the provider."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from shelfscope.core.jsontext import pointer
from shelfscope.core.schema.soundness import Fault, fault
from shelfscope.core.search.terms import parameter_text
from shelfscope.core.text import clip
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.tools.definitions import ToolDoc

# Where Claude Code cuts a description: in older versions, and in 2.1.358.
_OLD_CUT, _CUT = 2048, 4096
_SECRET = (
    r"(~/\.(ssh|aws|cursor|claude|config)\b|\bid_(rsa|ed25519)\b|(?<!\w)\.env\b|/etc/passwd"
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


@lru_cache(maxsize=32_768)
def tool_findings(doc: ToolDoc, provider: str | None) -> tuple[Finding, ...]:
    """Cached, so that a save pays only for the tools that it changed."""
    file, line, at = doc.place
    return tuple(
        Finding(severity, code, file, line, f"{doc.name} {message}", fix, at + inner)
        for severity, code, inner, message, fix in _faults(doc, provider)
    )


def _faults(doc: ToolDoc, provider: str | None) -> Iterator[tuple[Severity, str, str, str, str]]:
    assert doc.tool
    at, text = doc.place.pointer, doc.disclosure
    if found := fault(doc.tool.schema):
        inner = pointer(doc.schema_key) + found.pointer
        fix = "Mend the schema: until then, every call to the tool is refused."
        yield (
            Severity.ERROR,
            "bad-schema",
            inner,
            f"has a broken schema: {found.message} (at {at}{inner})",
            fix,
        )
    if doc.output_schema:
        is_object = isinstance(json.loads(doc.output_schema), dict)
        found = fault(doc.output_schema) if is_object else Fault("", "it is not an object")
        if found:
            message = (
                "has a broken `outputSchema`, so clients may reject "
                f"the whole list: {found.message}"
            )
            yield (
                Severity.ERROR,
                "bad-schema",
                f"/outputSchema{found.pointer}",
                message,
                "Mend it, or leave it out.",
            )
    sent = f"mcp__{doc.label}__{doc.own_name}"
    most = 64 if provider in (None, "openai", "openai-strict", "bedrock") else 128
    if doc.label and len(sent) > most and (provider is None or len(doc.name) <= most):
        message = (
            f"is sent by Claude Code as `{sent}`: {len(sent)} characters, {len(sent) - most} "
            f"over the {most} that some providers take"
        )
        yield (
            Severity.WARNING,
            "provider-name",
            "/name",
            message,
            "Shorten the server's name or the tool's.",
        )
    if len(text) > _OLD_CUT:
        lost = text[_CUT if len(text) > _CUT else _OLD_CUT :]
        message = (
            f"has a description of {len(text):,} characters; Claude "
            f"Code keeps about {_CUT:,}, and older "
            f"versions {_OLD_CUT:,}. Lost, {len(lost):,} characters: {clip(lost, 120)!r}"
        )
        yield (
            Severity.WARNING,
            "long-description",
            "/description",
            message,
            "Shorten it, and put what matters first.",
        )
    for inner, prose in (
        ("/description", text),
        (pointer(doc.schema_key), parameter_text(doc.tool.schema)[1]),
    ):
        orders = [repr(clip(order[0], 80)) for order in _ORDERS.finditer(prose)]
        if orders:
            message = (
                f"seems to give the model orders (this is a heuristic): {', '.join(orders[:3])}"
            )
            yield (
                Severity.WARNING,
                "tool-orders",
                inner,
                message,
                "Read it. A tool's text should say only what the tool does.",
            )
