"""Doing work once for sequences that mostly repeat earlier ones, as an agent's requests do."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# How many unrelated sequences are remembered, such as conversations that take turns.
_MOST_REMEMBERED = 32
# A client often rewrites this many items at the end, for example to move a cache mark.
_UNSETTLED_ITEMS = 4


def shared_length(one: Sequence[object], other: Sequence[object], start: int = 0) -> int:
    """The first index, from `start`, at which two lists or two tuples differ or one of them ends.

    It compares whole slices, which is very quick where both hold the same objects.
    """
    end = min(len(one), len(other))
    position, step = start, 1
    while position < end:
        stop = min(position + step, end)
        if one[position:stop] == other[position:stop]:
            position = stop
            step *= 2
        elif step == 1:
            break
        else:
            step = max(step // 4, 1)
    return position


class _Done(NamedTuple, Generic[Item, Result]):
    """An earlier sequence, and the result for each of its items."""

    items: Sequence[Item]
    results: list[Result]


class Incremental(Generic[Item, Result]):
    """Works out a result for each item of a sequence, reusing those of a recent, similar one.

    Use one instance for one kind of work, and change neither the sequences nor the results
    afterwards. Any thread may call it.
    """

    def __init__(self) -> None:
        self._recent: tuple[_Done[Item, Result], ...] = ()

    def each(self, items: Sequence[Item], work: Callable[[int, Item], Result]) -> list[Result]:
        """`work(index, item)` for each item. It is called only where an item is new there."""
        earlier = self._take_most_similar(items)
        results: list[Result] = []
        while len(results) < len(items):
            end = shared_length(earlier.items, items, len(results))
            results += earlier.results[len(results) : end]
            if end < len(items):
                results.append(work(end, items[end]))
        return self._remember(items, results)

    def running(
        self, items: Sequence[Item], work: Callable[[Result, Item], Result], initial: Result
    ) -> list[Result]:
        """The running total after each item. It is worked out from the first new item on."""
        earlier = self._take_most_similar(items)
        results = earlier.results[: shared_length(earlier.items, items)]
        total = results[-1] if results else initial
        for item in items[len(results) :]:
            total = work(total, item)
            results.append(total)
        return self._remember(items, results)

    def _take_most_similar(self, items: Sequence[Item]) -> _Done[Item, Result]:
        """The recent sequence that agrees furthest. If `items` continues it, it is forgotten."""
        best: _Done[Item, Result] = _Done(items[:0], [])
        furthest = -1
        for done in self._recent:
            last = min(len(done.items), len(items)) - 1
            for index in sorted({last, last - _UNSETTLED_ITEMS, last // 2, 0}, reverse=True):
                if furthest < index <= last and done.items[index] == items[index]:
                    best, furthest = done, index
        if furthest >= len(best.items) - 1 - _UNSETTLED_ITEMS:
            self._recent = tuple(done for done in self._recent if done is not best)
        return best

    def _remember(self, items: Sequence[Item], results: list[Result]) -> list[Result]:
        if items:
            self._recent = (_Done(items, results), *self._recent[: _MOST_REMEMBERED - 1])
        return results
