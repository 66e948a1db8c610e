"""What runs cost, alone and with their sub-agents. Each turn pays the prices of its own time."""

from collections.abc import Iterable

from shelfscope.prompts.prices import Prices, Rates, Sale, Tariff, total_cost
from shelfscope.runs.model import Answerer, Run, Turn
from shelfscope.runs.summary import Spend, SpendKey, Summary, spend_key

# Nobody pays for the answers of these.
_FREE = (Answerer.STAND_IN, Answerer.REPLAY)


def _sale(spend: Spend) -> Sale:
    if spend.answered_by == Answerer.SCRIPTED:
        # A sample is priced as the model that it stands for, wherever the script ran.
        return Sale(spend.model, spend.period, spend.is_hour_cache)
    return Sale(
        spend.model, spend.period, spend.is_hour_cache, spend.answering_model, spend.upstream
    )


def spend_cost(spend: Spend, prices: Prices) -> float | None:
    """What some of a run's turns cost, each at its own tier. None if the price is unknown."""
    if spend.answered_by in _FREE:
        return 0.0
    sale = _sale(spend)
    if spend.billing:
        return total_cost(prices.billed(sale, used, spend.billing) for used in spend.turns)
    tariff = prices.tariff_of(sale)
    if tariff is None:
        return None
    return sum(rates.cost(used) for rates, used in tariff.by_tier(spend.turns))


def unpriced_models(runs: Iterable[Summary], prices: Prices) -> list[str]:
    """The names of the models that make the cost of these runs unknown."""
    names: set[str] = set()
    for spend in (spend for run in runs for spend in run.spends):
        if spend_cost(spend, prices) is not None:
            continue
        if spend.billing and prices.tariff_of(_sale(spend)):
            names.update(step.model for step in spend.billing.steps if step.model)
        else:
            names.add(spend.answering_model or spend.model or "an unnamed model")
    return sorted(names)


def run_cost(run: Summary, prices: Prices) -> float | None:
    """What a run's own turns cost. None if it records no tokens, or if a price is unknown."""
    if not run.spends and run.answered_by in _FREE:
        return 0.0
    return total_cost(spend_cost(spend, prices) for spend in run.spends)


def cost_of_all(runs: Iterable[Summary], prices: Prices) -> float | None:
    """What the runs cost together. A run that records no tokens adds nothing."""
    return total_cost(run_cost(r, prices) for r in runs if r.spends or r.answered_by in _FREE)


def turn_rates(run: Run, prices: Prices) -> list[Rates | None]:
    """The rates of each turn, at which its tokens cost all that it did. None where unknown."""
    found: list[Rates | None] = []
    # A long run has thousands of turns, and few tariffs.
    tariffs: dict[SpendKey, Tariff | None] = {}
    for turn in run.turns:
        key = spend_key(run, turn)
        if turn.answered_by in _FREE:
            found.append(Rates(0, 0, 0, 0))
        elif turn.billing:
            found.append(prices.billed_rates(_sale(Spend(*key, [])), turn.tokens, turn.billing))
        else:
            if key not in tariffs:
                tariffs[key] = prices.tariff_of(_sale(Spend(*key, [])))
            tariff = tariffs[key]
            found.append(tariff.rates(turn.tokens.sent) if tariff else None)
    return found


def turn_cost(turn: Turn, rates: Rates | None) -> float | None:
    """What a turn cost. None if it records no tokens, or if its model has no known price."""
    return rates.cost(turn.tokens) if rates and any(turn.tokens) else None
