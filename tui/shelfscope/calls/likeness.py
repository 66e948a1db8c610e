"""Decides whether two calls to one tool are the same action, written differently."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

# Arguments that only comment on an action. A model words them afresh each time.
_REMARKS = frozenset(
    {"memo", "note", "notes", "comment", "description", "reason", "purpose", "explanation"}
)
# Arguments whose words are the action, so that other words make another action.
_MESSAGES = frozenset({"subject", "title", "summary", "message", "body", "text", "content"})
# Two messages are the same from this similarity, on a scale of 0 to 100.
_SIMILAR = 70
_COMPARED_CHARACTERS = 2000


@dataclass(frozen=True)
class Likeness:
    """A call's arguments, split into what it does and how that is worded."""

    # The tool and every argument but the wording, with 10.0 written as 10.
    facts: str
    # The text of each remark and message, by its path in the arguments.
    wording: dict[tuple[str, ...], str]

    @classmethod
    def of(cls, tool: str, args: object) -> "Likeness":
        wording: dict[tuple[str, ...], str] = {}
        facts = _without_wording(args, (), wording)
        return cls(json.dumps([tool, facts], sort_keys=True, default=repr), wording)

    @property
    def whole(self) -> str:
        """Equal for two calls that have the same facts and the very same wording."""
        return self.facts + json.dumps(sorted(self.wording.items()))

    def resembles(self, other: "Likeness") -> bool:
        """True if the calls differ at most in wording that may mean the same."""
        if self.facts != other.facts:
            return False
        # "Invoice 17" and "Invoice 18" are about different things.
        if self._numbers - other._numbers and other._numbers - self._numbers:
            return False
        return all(
            path[-1] in _REMARKS or _share_most_words(self.wording[path], other.wording[path])
            for path in self.wording.keys() & other.wording.keys()
        )

    @cached_property
    def _numbers(self) -> set[str]:
        return set(re.findall(r"\d+", " ".join(self.wording.values())))


def _without_wording(
    value: object, path: tuple[str, ...], wording: dict[tuple[str, ...], str]
) -> object:
    """Return `value` without its remarks and messages, which are added to `wording`."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_without_wording(item, (*path, str(n)), wording) for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    facts = {}
    for key, item in value.items():
        name = str(key).lower()
        if isinstance(item, str) and (name in _REMARKS or name in _MESSAGES):
            wording[*path, name] = item
        elif item is not None:
            facts[key] = _without_wording(item, (*path, name), wording)
    return facts


def _share_most_words(one: str, other: str) -> bool:
    from rapidfuzz import fuzz, utils

    one, other = one[:_COMPARED_CHARACTERS], other[:_COMPARED_CHARACTERS]
    similarity = fuzz.token_set_ratio(one, other, processor=utils.default_process)
    return one == other or similarity >= _SIMILAR
