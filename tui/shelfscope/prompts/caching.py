"""What each provider needs before it caches a prompt, and where a request has its cache marks."""

import re
from typing import NamedTuple

from shelfscope.base.jsontext import dig, text_of
from shelfscope.prompts.context import Context
from shelfscope.prompts.request import Request


class CacheRules(NamedTuple):
    """What a model's cache asks of a request."""

    # Whether nothing is cached unless the request has a `cache_control` mark.
    needs_mark: bool
    # The shortest prefix that is cached, in tokens.
    minimum: int
    # For how many seconds an idle cache can be counted on, unless the request asks for longer.
    life: int = 300


# The first pattern that matches a model's name applies. The figures are from each provider's docs.
_RULES = (
    (r"claude-(opus-4[-.][56]|haiku-4[-.]5|4[-.][56]-(opus|haiku))(?!\d)", CacheRules(True, 4096)),
    (r"claude-(opus-4[-.]7|4[-.]7-opus|mythos-preview|3.*haiku|haiku-3)", CacheRules(True, 2048)),
    (r"claude-(opus|fable|mythos)-5", CacheRules(True, 512)),
    (r"claude-", CacheRules(True, 1024)),
    (r"gpt-(5\.[6-9]|[6-9])", CacheRules(False, 1024, 1800)),
    (r"gpt-(4o|4\.[15]|5)|(^|/)o[134](-|$)", CacheRules(False, 1024)),
    (r"gemini-2\.5", CacheRules(False, 2048)),
    (r"gemini-[3-9]", CacheRules(False, 4096)),
)


def cache_rules(model: str) -> CacheRules | None:
    """The rules of a model's cache, or None if we know of none."""
    return next((rules for name, rules in _RULES if re.search(name, model.lower())), None)


def automatic_mark(request: Request) -> str:
    """The lifetime of a mark on the request as a whole, which stands for one on its last block."""
    if not request.settings.get("cache_control"):
        return ""
    return text_of(dig(request.settings["cache_control"], "ttl")) or "5m"


def with_cache_marks(context: Context, request: Request) -> Context:
    """The context of this request, with each cache mark on the part that it follows."""
    of_tools = {tool.pointer: tool.cache_mark for tool in request.tools if tool.cache_mark}
    last_parts = {part.block: n for n, part in enumerate(context.parts) if part.block is not None}
    parts = [
        part._replace(cache_mark=of_tools[part.pointer]) if part.pointer in of_tools else part
        for part in context.parts
    ]
    last_block = max(last_parts, default=None)
    for block, n in last_parts.items():
        mark = request.blocks[block].cache_mark
        if block == last_block:
            mark = mark or automatic_mark(request)
        if mark:
            parts[n] = parts[n]._replace(cache_mark=mark)
    return context._replace(parts=tuple(parts))
