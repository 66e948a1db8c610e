"""What runs cost, alone and with their sub-agents. Prices are those of the day that it started."""

from collections.abc import Iterable

from shelfscope.prompts.prices import Prices, Rates, tier_of, total_cost
from shelfscope.runs.library import Families as Families
from shelfscope.runs.model import Answerer, Run, Turn
from shelfscope.runs.summary import Summary

# Nobody pays for the answers of these.
_FREE = (Answerer.STAND_IN, Answerer.REPLAY)


def run_cost(run: Summary, prices: Prices) -> float | None:
    """None if it records no tokens, or if one of its models has no known price."""
    if run.answered_by in _FREE:
        return 0.0
    costs = []
    for model, tier, is_hour_cache, used in run.spends:
        rates = prices.rates(model, tier, run.started, is_hour_cache)
        costs.append(rates.cost(used) if rates else None)
    return total_cost(costs)


def cost_of_all(runs: Iterable[Summary], prices: Prices) -> float | None:
    """A run that records no tokens adds nothing."""
    return total_cost(run_cost(r, prices) for r in runs if r.spends or r.answered_by in _FREE)


def turn_rates(run: Run, prices: Prices) -> list[Rates | None]:
    """The rates of each turn."""
    if run.answered_by in _FREE:
        return [Rates(0, 0, 0, 0)] * len(run.turns)
    keys = [(t.model, tier_of(t.tokens.sent), t.cache_life == 3600) for t in run.turns]
    known = {key: prices.rates(key[0], key[1], run.started, key[2]) for key in set(keys)}
    return [known[key] for key in keys]


def turn_cost(turn: Turn, rates: Rates | None) -> float | None:
    """None if it records no tokens, or if its model has no known price."""
    return rates.cost(turn.tokens) if rates and any(turn.tokens) else None
