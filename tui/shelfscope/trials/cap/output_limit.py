"""Reads and lowers the limit on a request's output, in each wire format's own keys."""

import contextlib
import re
from functools import reduce
from typing import NamedTuple
from urllib.parse import urlsplit

from shelfscope.base.jsontext import Record, dig, record_of
from shelfscope.prompts.wire import FORMATS
from shelfscope.proxy.flow import HttpRequest

# The keys that lead from a body to one of its values.
Keys = tuple[str, ...]

# An answer with less room than this is not worth paying for.
_SHORTEST_ANSWER = 64
# The smallest thinking budgets that Anthropic and Gemini accept.
_LEAST_THINKING, _LEAST_GEMINI_THINKING = 1024, 512
_THINKING_KEYS = (("thinking", "budget_tokens"), ("reasoning", "max_tokens"))
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-\d|chatgpt|o\d|codex)")
# A provider refuses a limit over the model's own, so one that we add stays below these.
_ACCEPTED_LIMITS = (
    (r"gpt-([5-9]|4\.1)|\bo[1-9]|gemini-(2\.5|[3-9])|claude-[a-z]+-[4-9]", 32_000),
    (r"gpt-4o(?!-2024-05)", 16_384),
    (r"gpt-[34]|claude-3-[a-z]", 4096),
    ("", 8192),
)


def chat_limit_key(model: str, upstream: str) -> str:
    """OpenAI's newer models refuse `max_tokens`. Mistral refuses its successor, and Ollama
    ignores it."""
    is_openai = (urlsplit(upstream).hostname or "").endswith((".openai.com", ".openai.azure.com"))
    return "max_completion_tokens" if is_openai or _OPENAI_MODEL.match(model) else "max_tokens"


def accepted_limit(model: str) -> int:
    """The largest limit that we add to a request that has none."""
    return next(most for pattern, most in _ACCEPTED_LIMITS if re.search(pattern, model))


def _number(body: Record, keys: Keys) -> int:
    """The value as a count. It is 0 if it is missing or negative, which both mean no limit."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return max(int(dig(body, *keys)), 0)
    return 0


def _with_value(body: Record, keys: Keys, value: object) -> Record:
    first, rest = keys[0], keys[1:]
    return body | {first: _with_value(record_of(body.get(first)), rest, value) if rest else value}


class OutputLimit(NamedTuple):
    """Where a request's body limits its output."""

    body: Record
    # The places of the limit. If the body has none, this is the place to add it.
    limit_keys: list[Keys]
    # The place of a thinking budget, if the body has one.
    thinking_keys: Keys | None
    # How many answers it asks for. Each may use the whole limit.
    answers: int
    # Gemini does not promise that its limit covers a thinking budget, so we count both.
    is_thinking_apart: bool = False

    @property
    def _thinking(self) -> int:
        return _number(self.body, self.thinking_keys) if self.thinking_keys else 0

    @property
    def _least_thinking(self) -> int:
        least = _LEAST_GEMINI_THINKING if self.is_thinking_apart else _LEAST_THINKING
        return min(least, self._thinking)

    @property
    def most(self) -> int | None:
        """The most tokens in one answer, with its thinking. None if there is no limit."""
        limit = max(_number(self.body, keys) for keys in self.limit_keys)
        if not limit:
            return None
        return limit + self._thinking if self.is_thinking_apart else limit

    @property
    def least(self) -> int:
        """The lowest that `most` can be made, with the request still valid and of use."""
        thinking = 2 * self._least_thinking if self.is_thinking_apart else self._least_thinking
        return thinking + _SHORTEST_ANSWER

    def lowered_to(self, most: int) -> Record:
        """A copy of the body in which one answer has at most `most` tokens."""
        body, limit = self.body, most
        if self.thinking_keys:
            thinking = min(self._thinking, max(self._least_thinking, most // 3))
            body = _with_value(body, self.thinking_keys, thinking)
            if self.is_thinking_apart:
                limit -= thinking
        for keys in self.limit_keys:
            body = _with_value(body, keys, min(limit, _number(body, keys) or limit))
        return body


def output_limit(request: HttpRequest, upstream: str) -> OutputLimit:
    """The limit of a request for a turn."""
    body = request.json
    if request.wire is FORMATS["gemini"]:
        return _gemini_limit(body)
    if request.wire is FORMATS["openai"]:
        names = [name for name in ("max_completion_tokens", "max_tokens") if body.get(name)]
        names = names or [chat_limit_key(request.prompt.model or "", upstream)]
    elif request.wire is FORMATS["anthropic"]:
        names = ["max_tokens"]
    else:
        names = ["max_output_tokens"]
    thinking = next((keys for keys in _THINKING_KEYS if _number(body, keys)), None)
    answers = max(1, _number(body, ("n",)), _number(body, ("best_of",)))
    return OutputLimit(body, [(name,) for name in names], thinking, answers)


def _gemini_limit(body: Record) -> OutputLimit:
    def spelled(above: Keys, camel_case: str) -> Keys:
        """Gemini takes each key in camelCase or in snake_case."""
        snake_case = re.sub("([A-Z])", r"_\1", camel_case).lower()
        is_snake_case = snake_case in record_of(dig(body, *above))
        return (*above, snake_case if is_snake_case else camel_case)

    inner: Keys = ("request",) if isinstance(body.get("request"), dict) else ()
    config = spelled(inner, "generationConfig")
    thinking = reduce(spelled, ("thinkingConfig", "thinkingBudget"), config)
    return OutputLimit(
        body,
        [spelled(config, "maxOutputTokens")],
        thinking if _number(body, thinking) else None,
        max(1, _number(body, spelled(config, "candidateCount"))),
        is_thinking_apart=True,
    )
