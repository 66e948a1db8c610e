"""Requests that are priced together each pay the rates of their own tier."""

from hypothesis import given
from hypothesis import strategies as st

from shelfscope.prompts.prices import Rates, Tariff
from shelfscope.prompts.response import Tokens

TARIFF = Tariff([3, 6], [Rates(n, n, n, n) for n in (1, 2, 3)])


@given(st.lists(st.integers(0, 9), max_size=8))
def test_each_tier_gets_the_tokens_of_the_requests_that_have_its_rates(sizes):
    requests = [Tokens(size, 1) for size in sorted(sizes)]
    expected = [
        (rates, Tokens.total(own))
        for rates in TARIFF.tiers
        if (own := [used for used in requests if TARIFF.rates(used.sent) == rates])
    ]
    assert list(TARIFF.by_tier(requests)) == expected
