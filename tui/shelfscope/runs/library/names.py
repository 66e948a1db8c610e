"""The names by which a listing's runs can be given to other commands.

A run's name is its id. Logs and cassettes take their ids from their files' names, so several runs
can have one id. The name of such a run starts with the end of its path, as in `monday/log`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import PurePath

from shelfscope.base.text import shared_start
from shelfscope.runs.summary import Summary

# The start of an id that was drawn at random. A UUID of version 7 starts with its time, which the
# runs of one minute share for 8 characters.
_RANDOM_START = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)|(agent-)?[0-9a-f]{8}|ses_[0-9a-f]{10}")
_HEXADECIMAL = re.compile(r"[0-9a-f-]+")


def names_of(runs: Iterable[Summary]) -> dict[tuple[str, str], str]:
    """The name of each run, by its identity."""
    by_id = defaultdict(list)
    for run in runs:
        by_id[run.id].append(run)
    names = {}
    for run_id, namesakes in by_id.items():
        if len(namesakes) == 1:
            names[namesakes[0].identity] = run_id
        else:
            names.update(_names_with_places(namesakes))
    return names


def _names_with_places(namesakes: Sequence[Summary]) -> dict[tuple[str, str], str]:
    paths = [PurePath(run.file).parts[1:] for run in namesakes]
    if len({path[:-1] for path in paths}) == len(paths):
        paths = [path[:-1] for path in paths]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    pairs = zip(namesakes, paths, strict=True)
    return {run.identity: "/".join([*path[-depth:], run.id]) for run, path in pairs}


def runs_named(name: str, runs: Iterable[Summary]) -> list[Summary]:
    """The runs that have this whole id, or this whole name."""
    return [run for run in runs if name == run.id or _is_place_and_id(name, run)]


def _is_place_and_id(name: str, run: Summary) -> bool:
    if not name.endswith(f"/{run.id}"):
        return False
    place = tuple(name.removesuffix(f"/{run.id}").split("/"))
    path = PurePath(run.file).parts
    return place in (path[-len(place) :], path[:-1][-len(place) :])


def is_random(prefix: str) -> bool:
    """Whether this is the start of a random id, and so unlikely to be another run's whole id."""
    return bool(_HEXADECIMAL.fullmatch(prefix) or _RANDOM_START.match(prefix))


def short_ids(ids: Iterable[str]) -> dict[str, str]:
    """For each random id, a start of it that no other has. An id that is made of words is whole."""
    in_order = sorted(set(ids))
    lengths = {}
    for each in in_order:
        start = _RANDOM_START.match(each)
        lengths[each] = start.end() if start else len(each)
    for pair in pairwise(in_order):
        needed = len(shared_start(pair)) + 1
        for each in pair:
            lengths[each] = max(lengths[each], needed)
    return {each: each[:length] for each, length in lengths.items()}
