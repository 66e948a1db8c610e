"""Decides whether two calls to one tool are the same action, written differently."""

import json
import re
from dataclasses import dataclass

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
        return self.facts == other.facts and all(
            _may_mean_the_same(path, self.wording[path], other.wording[path])
            for path in self.wording.keys() & other.wording.keys()
        )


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


def _may_mean_the_same(path: tuple[str, ...], one: str, other: str) -> bool:
    one, other = one[:_COMPARED_CHARACTERS], other[:_COMPARED_CHARACTERS]
    numbers, other_numbers = set(re.findall(r"\d+", one)), set(re.findall(r"\d+", other))
    if numbers - other_numbers and other_numbers - numbers:
        # "Invoice 17" and "Invoice 18" are about different things.
        return False
    if path[-1] in _REMARKS or one == other:
        return True
    from rapidfuzz import fuzz, utils

    return fuzz.token_set_ratio(one, other, processor=utils.default_process) >= _SIMILAR
