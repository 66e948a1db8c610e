"""Tells from a turn's stop reason whether its answer was cut off, blocked or complete."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache

from shelfscope.runs.model import Answerer, Turn


class Stop(Enum):
    """A way in which an answer ends before the model has finished it."""

    OUTPUT_LIMIT = auto()
    CONTEXT_WINDOW = auto()
    REFUSED = auto()
    FILTERED = auto()
    MALFORMED_CALL = auto()

    @property
    def code(self) -> str:
        """The code of the finding that reports it."""
        return "cut-off" if self in (Stop.OUTPUT_LIMIT, Stop.CONTEXT_WINDOW) else "blocked"


# The providers' words, in lower case. Any other word is an ordinary end.
_WORDS = {
    Stop.OUTPUT_LIMIT: "max_tokens length max_output_tokens incomplete",
    Stop.CONTEXT_WINDOW: "model_context_window_exceeded model_length",
    Stop.REFUSED: "refusal",
    Stop.FILTERED: (
        "content_filter content_filtered guardrail_intervened safety recitation language blocklist "
        "prohibited_content spii model_armor jailbreak image_safety image_prohibited_content "
        "image_recitation"
    ),
    Stop.MALFORMED_CALL: (
        "malformed_function_call unexpected_tool_call too_many_tool_calls malformed_tool_use "
        "malformed_response missing_thought_signature"
    ),
}
_BY_WORD = {word: stop for stop, words in _WORDS.items() for word in words.split()}


@lru_cache(maxsize=256)
def stop_named(reason: str) -> Stop | None:
    """The early end that a provider's word stands for, or None for an ordinary end."""
    # Frameworks respell the words, as in `content-filter` and `FinishReason.MAX_TOKENS`.
    return _BY_WORD.get(reason.rpartition(".")[2].lower().replace("-", "_"))


def stop_of(turn: Turn) -> Stop | None:
    """How the turn's answer ended early. It is None for a complete answer, and for a probe."""
    if turn.is_refusal:
        return Stop.REFUSED
    # Gemini also blocks a prompt without naming a category.
    if turn.stop_reason == "OTHER" and not turn.tokens.output:
        return Stop.FILTERED
    stop = stop_named(turn.stop_reason)
    if stop is Stop.OUTPUT_LIMIT and _wants_no_whole_answer(turn):
        return None
    return stop


def stop_codes(turns: Iterable[Turn]) -> list[str]:
    """The codes of the findings that these turns' stop reasons give, each once."""
    stopped = [turn for turn in turns if turn.stop_reason or turn.is_refusal]
    return list(dict.fromkeys(stop.code for stop in map(stop_of, stopped) if stop))


def _wants_no_whole_answer(turn: Turn) -> bool:
    """Whether the request probes a quota, only warms the cache, or is a trial under a cost cap."""
    warms_cache = turn.has_cache_mark and turn.max_tokens is None and not turn.tokens.output
    return turn.max_tokens == 1 or bool(warms_cache) or turn.answered_by == Answerer.TRIAL
