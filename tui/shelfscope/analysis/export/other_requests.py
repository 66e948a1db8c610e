"""Decides which of the requests that are no turn, such as for embeddings, a run made.

A recording does not say. One that cannot be told from another conversation's is left out.
"""

from collections.abc import Collection, Iterator, Sequence

from shelfscope.analysis.edits.texts import is_standing, sent_text, texts_of
from shelfscope.prompts.context import Part
from shelfscope.prompts.edits.remembered import squashed
from shelfscope.runs.exchange import StoredExchange
from shelfscope.runs.model import Run

# The strings under these keys say how to answer, and are nobody's words.
_SETTINGS = ("model", "role", "type", "encoding_format", "input_type", "taskType", "task_type")
# Shorter text than this could be in two conversations by chance.
_SHORTEST_QUOTE = 12


def _words_in(value: object) -> Iterator[str]:
    """Each string of a request's body that is not a setting, `squashed`."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [inner for key, inner in value.items() if key not in _SETTINGS]
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str) and value.strip():
            yield squashed(value)


class _Conversations:
    """The text and the times of a file's turns, divided into the exported ones and the rest."""

    def __init__(self, exported: Collection[int], in_file: Sequence[Run]) -> None:
        ours: dict[str, Part] = {}
        theirs: dict[str, Part] = {}
        # When each turn was asked for, and whether it is exported.
        self._times: list[tuple[float, bool]] = []
        # From the first to the last turn that is not exported, for each run that has one.
        self._their_spans: list[tuple[float, float]] = []
        for run in in_file:
            their_times = []
            for turn, recorded in zip(run.turns, run.requests(run.turns), strict=True):
                is_ours = turn.request in exported
                texts = texts_of(recorded.request) if recorded else []
                (ours if is_ours else theirs).update((text.text, text) for text in texts)
                self._times.append((turn.time_ms or 0, is_ours))
                if not is_ours:
                    their_times.append(turn.time_ms or 0)
            if their_times:
                self._their_spans.append((min(their_times), max(their_times)))
        self._times.sort()
        only_theirs = [text for words, text in theirs.items() if words not in ours]
        self._ours = sent_text(list(ours.values()))
        self._theirs = sent_text(only_theirs)
        self._their_messages = [squashed(t.text) for t in only_theirs if not is_standing(t)]

    def repeats_ours(self, words: Sequence[str]) -> bool:
        """Whether the exported turns have all of these words already."""
        return bool(words) and all(each in self._ours for each in words)

    def quotes_theirs(self, words: Sequence[str]) -> bool:
        """Whether some of these words are from another conversation only."""
        new = [each for each in words if each not in self._ours]
        messages = [each for each in self._their_messages if len(each) >= _SHORTEST_QUOTE]
        return any(
            each in self._theirs or any(message in each for message in messages) for each in new
        )

    def neighbours(self, time_ms: float) -> list[bool]:
        """For the turn before this time and the turn after it, whether it is exported."""
        before = [is_ours for when, is_ours in self._times if when <= time_ms]
        after = [is_ours for when, is_ours in self._times if when > time_ms]
        return before[-1:] + after[:1]

    def is_alone(self, time_ms: float) -> bool:
        """Whether only the exported run was under way at this time."""
        is_shared = any(first <= time_ms <= last for first, last in self._their_spans)
        return all(self.neighbours(time_ms)) and not is_shared


def _asks_about_models(stored: StoredExchange) -> bool:
    return stored.exchange.method == "GET" and "models" in stored.exchange.path.split("/")


def others_of(
    exported: Collection[int], in_file: Sequence[Run], others: Sequence[StoredExchange]
) -> tuple[list[StoredExchange], int]:
    """Those of `others` that go with the `exported` turns, and how many more of them may."""
    if not others or len(exported) == sum(len(run.turns) for run in in_file):
        return list(others), 0
    conversations = _Conversations(exported, in_file)
    near: list[StoredExchange] = []
    far: dict[tuple[str, bytes | None], StoredExchange] = {}
    doubtful = 0
    for stored in others:
        body, time_ms = stored.body(), stored.exchange.time_ms or 0
        words = list(_words_in(body.value)) if body else []
        is_near = any(conversations.neighbours(time_ms))
        if _asks_about_models(stored) or conversations.repeats_ours(words):
            if is_near:
                near.append(stored)
            else:
                far.setdefault((stored.exchange.path, stored.raw_request()), stored)
        elif is_near and not conversations.quotes_theirs(words):
            if conversations.is_alone(time_ms):
                near.append(stored)
            else:
                doubtful += 1
    # If another conversation made the same request, a replay of this one asks only for its own.
    for stored in near:
        far.pop((stored.exchange.path, stored.raw_request()), None)
    chosen = {*near, *far.values()}
    return [stored for stored in others if stored in chosen], doubtful
