"""Where a fork and its original part: the first turn whose conversation or answer differs."""

from dataclasses import replace
from typing import NamedTuple

from shelfscope.analysis.changes.comparison import Comparison
from shelfscope.analysis.changes.word_diff import word_diff
from shelfscope.prompts.request import BlockKind
from shelfscope.proxy.forking.conversation import ConversationReader
from shelfscope.proxy.forking.plan import recorded_answer
from shelfscope.proxy.matching import Matcher
from shelfscope.runs.exchange import StoredExchange
from shelfscope.runs.model import Run


class Parting(NamedTuple):
    """A turn, whether its `conversation` or its `answer` differs, and the two texts."""

    turn: int
    what: str
    old: str
    new: str


def with_parting(found: Comparison, old: Run, new: Run) -> Comparison:
    """Add where two runs part to the comparison of their requests, if either is a fork.

    After an edit of the system prompt, turn 0 is the first request that differs, which does not
    say when the edit had an effect.
    """
    if not (old.is_fork or new.is_fork) or old.is_partial or new.is_partial:
        return found
    parting = _parting(old, new)
    if parting is None:
        return replace(found, facts={**found.facts, "parting": None})
    facts = {**found.facts, "parting": parting._asdict()}
    if facts.get("turn") is None:
        facts["turn"] = parting.turn
    sentence = f"The runs part at turn {parting.turn}, where the {parting.what} differs."
    scope = f"{found.scope} {sentence}"
    if parting.what == "conversation" and found.facts.get("turn") == parting.turn:
        # The comparison of the requests shows this difference already.
        return replace(found, scope=scope, facts=facts)
    title = f"{parting.what} at turn {parting.turn}"
    pieces = word_diff(f"{parting.old}\n", f"{parting.new}\n")
    change = replace(found.main, parts={**found.main.parts, title: pieces})
    return replace(found, main=change, changes={"prompt": change}, scope=scope, facts=facts)


def _parting(old: Run, new: Run) -> Parting | None:
    reader = ConversationReader(Matcher(), bool(old.host))
    for number, (old_turn, new_turn) in enumerate(zip(old.turns, new.turns, strict=False)):
        (was,), (now,) = old.requests([old_turn]), new.requests([new_turn])
        if not (was and now and was.stored and now.stored):
            return None
        if difference := reader.read(was.request).difference(reader.read(now.request)):
            return Parting(number, "conversation", difference.old or "", difference.new or "")
        answers = _answer_text(was.stored), _answer_text(now.stored)
        if answers[0] != answers[1]:
            return Parting(number, "answer", *answers)
    return None


def _answer_text(stored: StoredExchange) -> str:
    answer = recorded_answer(stored)
    if answer.error:
        return f"error: {answer.error.message}"
    return "\n".join(b.text for b in answer.blocks if b.kind is not BlockKind.REASONING)
