"""What runs cost, alone and with their sub-agents. Each turn pays the prices of its own day."""

from collections.abc import Iterable

from shelfscope.prompts.prices import Prices, Rates, total_cost
from shelfscope.runs.model import Answerer, Run, Turn
from shelfscope.runs.summary import Spend, Summary, spend_key

# Nobody pays for the answers of these.
_FREE = (Answerer.STAND_IN, Answerer.REPLAY)


def spend_cost(spend: Spend, prices: Prices) -> float | None:
    """What some of a run's turns cost, each at its own tier. None if the price is unknown."""
    if spend.answered_by in _FREE:
        return 0.0
    tariff = prices.tariff(spend.model, spend.period, spend.is_hour_cache)
    if tariff is None:
        return None
    return sum(rates.cost(used) for rates, used in tariff.by_tier(spend.turns))


def run_cost(run: Summary, prices: Prices) -> float | None:
    """What a run's own turns cost. None if it records no tokens, or if a price is unknown."""
    if not run.spends and run.answered_by in _FREE:
        return 0.0
    return total_cost(spend_cost(spend, prices) for spend in run.spends)


def cost_of_all(runs: Iterable[Summary], prices: Prices) -> float | None:
    """What the runs cost together. A run that records no tokens adds nothing."""
    return total_cost(run_cost(r, prices) for r in runs if r.spends or r.answered_by in _FREE)


def turn_rates(run: Run, prices: Prices) -> list[Rates | None]:
    """The rates of each turn, or None where they are unknown."""
    found: list[Rates | None] = []
    for turn in run.turns:
        period, model, is_hour_cache, answered_by = spend_key(run, turn)
        if answered_by in _FREE:
            found.append(Rates(0, 0, 0, 0))
        else:
            tariff = prices.tariff(model, period, is_hour_cache)
            found.append(tariff.rates(turn.tokens.sent) if tariff else None)
    return found


def turn_cost(turn: Turn, rates: Rates | None) -> float | None:
    """What a turn cost. None if it records no tokens, or if its model has no known price."""
    return rates.cost(turn.tokens) if rates and any(turn.tokens) else None
