"""What is known of a run when its verdict is made, and one line of that verdict."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.cache_breaks import CacheBreak
from shelfscope.analysis.runs.composition import Layers
from shelfscope.analysis.runs.loops import Loop
from shelfscope.prompts.prices import Rates
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import Run


class VerdictLine(NamedTuple):
    """One thing that cost money or went wrong in a run.

    `tokens` and `cost` are over the whole run. Two lines may count some of the same tokens.
    """

    kind: str
    text: str
    turn: int
    tokens: int
    cost: float | None
    advice: str = ""
    # The index of the call that it is about, if there is one.
    call: int | None = None


class Evidence(NamedTuple):
    """A run, with the rates and the layers of each turn, its cache breaks and its failures."""

    run: Run
    rates: Sequence[Rates | None]
    layers: Sequence[Layers]
    breaks: Mapping[int, CacheBreak]
    failures: Sequence[Loop]

    def cost_of_stretch(self, turn: int, start: int, length: int) -> float | None:
        """What one turn paid for some of its tokens. The cache holds a prompt's first ones."""
        used, rates = self.run.turns[turn].tokens, self.rates[turn]
        if rates is None:
            return None
        read = min(max(used.cache_read - start, 0), length)
        written = min(max(used.cache_read + used.cache_write - start, 0), length) - read
        return rates.cost(Tokens(length - read - written, 0, read, written))

    def counted(self, turns: range) -> list[int]:
        return [n for n in turns if self.run.turns[n].tokens.sent]
