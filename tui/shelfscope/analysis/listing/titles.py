"""Titles that tell runs apart: what the user asked for, without what the agent's runs share."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

from shelfscope.analysis.listing.templates import (
    MOST,
    OwnText,
    is_request,
    own_text,
    shape_of,
    template_of,
)
from shelfscope.runs.asks import as_title
from shelfscope.runs.summary import Summary

# A template that only some of an agent's runs use must be in so many, and start with so many words.
_FEWEST_RUNS = 3
_OPENING_WORDS = 12
_GREETING = re.compile(r"(?i)(hi|hello|hey|good (morning|afternoon|evening))( there)?\b\W*")
_CLOCK_OR_SESSION = re.compile(r"(?i)\d:\d\d|\d{4}-\d\d-\d\d|\b(session|conversation|chat)\b")
# The end of a string and of its object, in a message that is JSON.
_JSON_STRING = re.compile(r'"(.*)"\s*[,}\]]*', re.DOTALL)


def titles_of(runs: Collection[Summary]) -> dict[tuple[str, str], str]:
    """The title of each run, by its identity. Give all the runs, before any filter."""
    titles: dict[tuple[str, str], str] = {}
    by_agent: dict[tuple[str, str, bool], list[Summary]] = defaultdict(list)
    by_id = {run.id: run for run in runs}
    for run in runs:
        titles[run.identity] = run.about
        if run.asks and not run.is_side_request:
            is_sub_agent = bool(run.parent) and not run.is_fork
            by_agent[run.agent, run.program, is_sub_agent].append(_without_copies(run, by_id))
    for own_runs in by_agent.values():
        # With the oldest first, a new run seldom changes the sample that a template is learnt from.
        own_runs.sort(key=lambda run: (run.started, run.id))
        titles.update(_titles_of_one_agent(own_runs))
    return titles


def _without_copies(run: Summary, by_id: dict[str, Summary]) -> Summary:
    """A fork with only its own asks, if it has any. It starts with a copy of its parent's."""
    parent = by_id.get(run.parent or "") if run.is_fork else None
    own = [ask for ask in run.asks if ask not in parent.asks] if parent else []
    return run._replace(asks=own) if own else run


def _titles_of_one_agent(runs: Sequence[Summary]) -> dict[tuple[str, str], str]:
    """Takes the runs' first messages, then the second of those whose first said nothing, and on."""
    titles: dict[tuple[str, str], str] = {}
    position = 0
    while runs:
        messages = [run.asks[position] for run in runs]
        undecided = []
        for run, message, own in zip(runs, messages, _own_texts(messages), strict=True):
            title = _title(own.request or own.details or message)
            is_greeting = bool(_GREETING.fullmatch(own.request or message))
            is_preamble = not own.request and (not is_request(own.details) or _is_preamble(message))
            is_better = run.identity not in titles or is_request(title)
            if is_better and not (is_greeting or is_preamble):
                titles[run.identity] = title
                continue
            if not is_greeting:
                titles.setdefault(run.identity, title)
            if position + 1 < len(run.asks):
                undecided.append(run)
        runs, position = undecided, position + 1
    return titles


def _is_preamble(message: str) -> bool:
    """Whether a message that differs only in its numbers opens a chat, and asks for nothing."""
    return bool(_GREETING.match(message) or _CLOCK_OR_SESSION.search(message))


def _title(text: str) -> str:
    string = _JSON_STRING.fullmatch(text)
    return as_title(string[1] if string and '"' not in string[1] else text)


def _own_texts(messages: Sequence[str]) -> list[OwnText]:
    """What each message adds to those that are like it."""
    times = Counter(messages)
    template = template_of(messages)
    own: dict[str, OwnText] = {}
    by_opening: dict[str, list[str]] = defaultdict(list)
    for message in times:
        if times[message] >= max(2, MOST * len(messages)):
            # The same words in most runs are a fixed greeting, unless a template holds them.
            found = own_text(message, template) if template else OwnText(message, message)
            own[message] = OwnText("", "") if found.request == message else found
            continue
        own[message] = own_text(message, template) if template else OwnText(message, message)
        if own[message].request == message:
            by_opening[_opening(message)].append(message)
    for opening, alike in by_opening.items():
        if opening and len(alike) >= _FEWEST_RUNS and (template := template_of(alike)):
            own.update({message: own_text(message, template) for message in alike})
    return [own[message] for message in messages]


@lru_cache(maxsize=32_768)
def _opening(message: str) -> str:
    """The shape of a message's first words, up to a label. It is empty for a short message."""
    words = shape_of(message[:200]).split()[:_OPENING_WORDS]
    for n, word in enumerate(words):
        if word.endswith(":") and n >= 2:
            return " ".join(words[: n + 1])
    return " ".join(words) if len(words) == _OPENING_WORDS else ""
