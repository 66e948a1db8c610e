"""Sorts the items of a growing sequence into groups, without going over the old ones again."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress, count
from operator import is_not
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class Grouping(Generic[_Item, _Key]):
    """The items of a sequence by their keys, each group in the sequence's order.

    A reader appends to a run's turns and calls, and replaces a recent one, as when a result comes.
    """

    def __init__(self) -> None:
        self.groups: dict[_Key, list[_Item]] = {}
        self._items: Sequence[_Item] = ()
        self._keys: list[_Key | None] = []

    def update(
        self, items: Sequence[_Item], keys_of: Callable[[Sequence[_Item]], Iterable[_Key | None]]
    ) -> set[_Key]:
        """Take the sequence as it is now, and give the keys of the groups that changed.

        `keys_of` gets the items from the first changed one on. A key of None means no group.
        """
        replaced = compress(count(), map(is_not, self._items, items))
        start = next(replaced, min(len(self._items), len(items)))
        old_keys = [key for key in self._keys[start:] if key is not None]
        for old_key in old_keys:
            self.groups[old_key].pop()
            if not self.groups[old_key]:
                del self.groups[old_key]
        new_keys = list(keys_of(items[start:]))
        for key, item in zip(new_keys, items[start:], strict=True):
            if key is not None:
                self.groups.setdefault(key, []).append(item)
        self._items = items
        self._keys[start:] = new_keys
        return {key for key in {*old_keys, *new_keys} if key is not None}
