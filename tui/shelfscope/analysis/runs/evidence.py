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

    `tokens` and `cost` are over the whole run. The lines that say what the money went on share
    no cost. A line for a problem, such as a loop, may count some of theirs again.
    """

    kind: str
    text: str
    turn: int
    tokens: int
    cost: float | None
    advice: str = ""
    # The index of the call that it is about, if there is one.
    call: int | None = None


def _stretch(used: Tokens, start: int, length: int) -> Tokens:
    """Some of a prompt's tokens. Those that were read come first, and then those written."""
    read = min(max(used.cache_read - start, 0), length)
    written = min(max(used.cache_read + used.cache_write - start, 0), length) - read
    return Tokens(length - read - written, 0, read, written)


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
        return None if rates is None else rates.cost(_stretch(used, start, length))

    def cost_of_break(self, turn: int) -> float | None:
        """What a turn paid above the cached rate, for the tokens that its cache lost."""
        used, rates = self.run.turns[turn].tokens, self.rates[turn]
        if rates is None:
            return None
        return rates.cost(used) - rates.cost(self._without_break(turn))

    def cost_without_break(self, turn: int, start: int, length: int) -> float | None:
        """Like `cost_of_stretch`, but without what a cache break added."""
        rates = self.rates[turn]
        if rates is None:
            return None
        return rates.cost(_stretch(self._without_break(turn), start, length))

    def _without_break(self, turn: int) -> Tokens:
        """The turn's tokens as they would be if its cache had held, where that is cheaper."""
        used, rates = self.run.turns[turn].tokens, self.rates[turn]
        if turn not in self.breaks or rates is None:
            return used
        lost = _stretch(used, used.cache_read, self.breaks[turn].tokens)
        held = Tokens(
            input=used.input - lost.input,
            output=used.output,
            cache_read=used.cache_read + lost.sent,
            cache_write=used.cache_write - lost.cache_write,
        )
        return min(used, held, key=rates.cost)

    def counted(self, turns: range) -> list[int]:
        return [n for n in turns if self.run.turns[n].tokens.sent]
