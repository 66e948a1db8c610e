"""Reading a response's usage: its tokens, and whatever else decides its price."""

from collections import Counter

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.prompts.response import Billing, ExtraStep, Tokens
from shelfscope.prompts.wire.values import tokens_including_cache

# In the order of the fields of `Tokens`.
ANTHROPIC_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
# Anthropic bills these iterations, and leaves them out of the top-level counts.
_EXTRA_ITERATIONS = ("compaction", "advisor_message")
# Where compatible servers count the cache, if not in OpenAI's place.
_CACHE_READ_KEYS = (
    "cached_tokens",
    "num_cached_tokens",
    "prompt_cache_hit_tokens",
    "cache_read_input_tokens",
)
_CACHE_WRITE_KEYS = ("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")
# For each of Gemini's lists of tokens by modality, the name of its counts in genai-prices.
_GEMINI_DETAILS = {
    "promptTokensDetails": "input_{}_tokens",
    "toolUsePromptTokensDetails": "input_{}_tokens",
    "cacheTokensDetails": "cache_{}_read_tokens",
    "candidatesTokensDetails": "output_{}_tokens",
}
_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_USUAL_SERVICES = ("", "auto", "default", "standard", "on_demand")
# xAI states a cost in ticks.
_TICKS_IN_A_DOLLAR = 1e10


def _anthropic_counts(usage: Record) -> Tokens:
    return Tokens(*(amount(usage.get(key)) for key in ANTHROPIC_COUNTS))


def anthropic_usage(usage: Record) -> tuple[Tokens, Billing | None]:
    """The tokens of a response of the Messages API, with its extra steps, and its billing."""
    steps = tuple(
        ExtraStep(text_of(step.get("model")), _anthropic_counts(step))
        for step in records_of(usage.get("iterations"))
        if step.get("type") in _EXTRA_ITERATIONS
    )
    own = _anthropic_counts(usage)
    details = {"web_searches": amount(dig(usage, "server_tool_use", "web_search_requests"))}
    is_hour_cache = None
    if own.cache_write and record_of(usage.get("cache_creation")):
        for_an_hour = amount(dig(usage, "cache_creation", "ephemeral_1h_input_tokens"))
        is_hour_cache = for_an_hour >= own.cache_write
        if not is_hour_cache:
            details["cache_write_1h_tokens"] = for_an_hour
    billing = Billing(_stated_cost(usage), _counted(details), _service(usage), steps, is_hour_cache)
    return Tokens.total([own, *(step.tokens for step in steps)]), _unless_empty(billing)


def gemini_usage(usage: Record) -> tuple[Tokens, Billing | None]:
    """The tokens in Gemini's `usageMetadata`, and its billing."""
    sent = amount(usage.get("promptTokenCount")) + amount(usage.get("toolUsePromptTokenCount"))
    output = amount(usage.get("candidatesTokenCount")) + amount(usage.get("thoughtsTokenCount"))
    details: Counter[str] = Counter()
    for key, name in _GEMINI_DETAILS.items():
        for row in records_of(usage.get(key)):
            if modality := _MODALITIES.get(text_of(row.get("modality"))):
                details[name.format(modality)] += amount(row.get("tokenCount"))
    # Vertex AI names the tier of service in its own way, such as ON_DEMAND_FLEX.
    tier = text_of(usage.get("serviceTier")) or text_of(usage.get("trafficType"))
    service = _service({"service_tier": tier.lower().removeprefix("on_demand_")})
    tokens = tokens_including_cache(sent, output, usage.get("cachedContentTokenCount"))
    return tokens, _unless_empty(Billing(details=_counted(details), service=service))


def openai_tokens(usage: Record, input_key: str, output_key: str) -> Tokens:
    """The tokens in the usage of either of OpenAI's APIs, which differ in their keys.

    Compatible servers disagree on what the two counts include, so `total_tokens` settles it.
    """
    sent, output = amount(usage.get(input_key)), amount(usage.get(output_key))
    sent_details = record_of(usage.get(f"{input_key}_details"))
    read = _first_count(_CACHE_READ_KEYS, sent_details, usage)
    write = _first_count(_CACHE_WRITE_KEYS, sent_details, usage)
    reasoning = amount(dig(usage, f"{output_key}_details", "reasoning_tokens"))
    only_in_total = max(amount(usage.get("total_tokens")) - sent - output, 0)
    audio = amount(sent_details.get("audio_tokens")) or amount(usage.get("audio_prompt_tokens"))

    is_cache_apart = read + write in (only_in_total, only_in_total - reasoning)
    if is_cache_apart or max(read, write) > sent:
        sent += read + write
        only_in_total = max(only_in_total - read - write, 0)
    elif read + write > sent:
        # OpenRouter counts Gemini's new cache twice: as written, and as read.
        write = 0
    if only_in_total == audio or not (sent or output):
        sent += only_in_total
    else:
        # What is left is thinking.
        output += only_in_total
    return tokens_including_cache(sent, output, read, write)


def openai_billing(body: Record, input_key: str, output_key: str) -> Billing | None:
    """The billing of a whole response of either of OpenAI's APIs."""
    usage = record_of(body.get("usage"))
    details = {
        "input_audio_tokens": amount(dig(usage, f"{input_key}_details", "audio_tokens")),
        "output_audio_tokens": amount(dig(usage, f"{output_key}_details", "audio_tokens")),
        "output_image_tokens": amount(dig(usage, f"{output_key}_details", "image_tokens")),
    }
    return _unless_empty(Billing(_stated_cost(usage), _counted(details), _service(body)))


def _first_count(keys: tuple[str, ...], *places: Record) -> int:
    counts = (amount(place.get(key)) for place in places for key in keys)
    return next(filter(None, counts), 0)


def _counted(details: dict[str, int]) -> tuple[tuple[str, int], ...]:
    return tuple((name, number) for name, number in details.items() if number)


def _service(fields: Record) -> tuple[tuple[str, str], ...]:
    named = ((key, text_of(fields.get(key))) for key in ("service_tier", "speed"))
    return tuple((key, value) for key, value in named if value not in _USUAL_SERVICES)


def _unless_empty(billing: Billing) -> Billing | None:
    return None if billing == Billing() else billing


def _money(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < 1e15 else None


def _stated_cost(usage: Record) -> float | None:
    """The dollars that OpenRouter, xAI or Perplexity says that it billed."""
    if (ticks := _money(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / _TICKS_IN_A_DOLLAR
    if isinstance(usage.get("cost"), dict):
        return _money(usage["cost"].get("total_cost"))
    cost = _money(usage.get("cost"))
    if cost is None or usage.get("is_byok") is not True:
        return cost
    # With the user's own key, `cost` is only the gateway's fee, and the provider bills the rest.
    rest = _money(dig(usage, "cost_details", "upstream_inference_cost"))
    return None if rest is None else cost + rest
