"""All that is worked out about one run. `show`, the Runs pane and the HTML page render it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.cache_breaks import CacheBreak, cache_breaks
from shelfscope.analysis.runs.composition import Layers, compacted_turns, composition, token_scale
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.loops import repeated_failures
from shelfscope.analysis.runs.money import cost_of_all, turn_cost, turn_rates, unpriced_models
from shelfscope.analysis.runs.spending.messages import MessageCost, message_costs
from shelfscope.analysis.runs.spending.own_files import (
    OwnShare,
    bytes_put_in_by_host,
    first_prompt,
    own_shares,
)
from shelfscope.analysis.runs.spending.split import Share, SpendKind, spend, turn_splits
from shelfscope.analysis.runs.verdict import verdict
from shelfscope.base.findings import Finding
from shelfscope.base.text import clip, count
from shelfscope.prompts.context import Context
from shelfscope.prompts.prices import LIST_PRICES, Prices, dollars
from shelfscope.prompts.response import Tokens
from shelfscope.runs.library import Families
from shelfscope.runs.model import Answerer, Run
from shelfscope.runs.summary import Summary, summarise


class RunReport(NamedTuple):
    """`costs` and `layers` have an item for each turn. The totals include the sub-agents."""

    run: Run
    breaks: Mapping[int, CacheBreak]
    findings: Sequence[Finding]
    costs: Sequence[float | None]
    layers: Sequence[Layers]
    compactions: Sequence[int]
    verdict: Sequence[VerdictLine]
    cost: float | None
    sub_agents: Sequence[Summary]
    total_tokens: Tokens
    total_cost: float | None
    # The models that have no known price.
    unpriced: Sequence[str]
    # It adds up to `total_cost`, and is empty if that is unknown.
    spend: Sequence[Share]
    messages: Sequence[MessageCost]
    # The first turn's prompt, if its sources are known, and the user's own files in it.
    first_prompt: Context | None
    own_files: Sequence[OwnShare]
    # The prices that it was made with.
    prices: Prices

    def headline(self, is_brief: bool = False) -> str:
        """Such as "34 turns · 4 min · $1.65, of which sub-agents $0.31"."""
        run, words = self.run, [count(len(self.run.turns), "turn")]
        if run.is_partial:
            words.append("partial" if is_brief else "partial: its file is damaged")
        times = [turn.time_ms for turn in run.turns if turn.time_ms]
        if len(times) > 1:
            words.append(duration_text(max(times) - min(times) + (run.turns[-1].duration_ms or 0)))
        if self.total_cost is not None:
            words.append(dollars(self.total_cost))
            theirs = sum(each.cost for each in self.spend if each.kind is SpendKind.SUB_AGENT)
            if theirs:
                words[-1] += " in all" if is_brief else f", of which sub-agents {dollars(theirs)}"
        elif self.unpriced:
            words.append(f"cost unknown: no price for {clip(', '.join(self.unpriced), 40)}")
        if run.answered_by != Answerer.PROVIDER:
            words.append(run.answered_by)
        return " · ".join(words)

    def price_note(self) -> str:
        """The sentence that says where the costs come from."""
        paid = [turn for turn in self.run.turns if any(turn.tokens)]
        stated = [turn for turn in paid if turn.billing and turn.billing.stated_cost is not None]
        if not stated:
            return LIST_PRICES
        if len(stated) == len(paid):
            return "Each turn's cost is the one that its response states."
        turns = count(len(stated), "turn")
        return f"The responses state the cost of {turns}. The rest are at list prices."


def duration_text(milliseconds: float) -> str:
    """Such as "40 ms", "2.5 s" or "4 min"."""
    seconds = milliseconds / 1000
    if seconds < 100:
        return f"{milliseconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _sub_agent_line(run: Run, agents: Sequence[Summary], prices: Prices) -> Iterator[VerdictLine]:
    amount = sum(sum(agent.tokens) for agent in agents)
    if not amount:
        return
    largest = max(agents, key=lambda agent: sum(agent.tokens))
    starts = (
        n
        for n, call in enumerate(run.calls)
        if call.child == largest.id or (call.id and call.id == largest.parent_call)
    )
    call = next(starts, None)
    turns = count(sum(agent.turns for agent in agents), "turn")
    text = (
        f"{len(agents)} sub-agents took {turns}, most for"
        if agents[1:]
        else f"A sub-agent took {turns}"
    )
    text += f": {clip(largest.about or largest.id, 60).rstrip('.')}"
    turn = 0 if call is None else max(run.calls[call].turn, 0)
    yield VerdictLine("sub-agent", text, turn, amount, cost_of_all(agents, prices), call=call)


def run_report(
    run: Run,
    families: Families,
    prices: Prices,
    folder: str = "",
    known_breaks: Mapping[int, CacheBreak] | None = None,
    pause: Callable[[], None] = lambda: None,
    known_prompt: Context | None = None,
) -> RunReport:
    """`folder` and `known_breaks` are as for `cache_breaks`. `pause` may raise, to give up.

    `known_prompt` is the `first_prompt` of an earlier report on the same run.
    """
    breaks, rates = cache_breaks(run, known_breaks or {}, folder), turn_rates(run, prices)
    pause()
    costs = list(map(turn_cost, run.turns, rates))
    prompt = known_prompt or first_prompt(run, folder)
    own_files = own_shares(prompt._replace(scale=token_scale(run))) if prompt else []
    layers = composition(run, bytes_put_in_by_host(prompt) if prompt else 0)
    pause()
    own, agents = summarise(run, ""), families.descendants(run.id)
    pause()
    # A request for a title is in the total, but is not worth a line.
    started = [agent for agent in agents if not agent.is_side_request]
    failures = repeated_failures(run)
    evidence = Evidence(run, rates, layers, breaks, failures)
    pause()
    splits = turn_splits(evidence)
    pause()
    total = cost_of_all([own, *agents], prices)
    side_requests = [agent for agent in agents if agent.is_side_request]
    shares = spend(
        splits, cost_of_all(started, prices) or 0, cost_of_all(side_requests, prices) or 0
    )
    lines = verdict(evidence, splits, own_files, [*_sub_agent_line(run, started, prices)], pause)
    findings = list(dict.fromkeys(diagnoses(run, breaks, failures, folder, rates)))
    pause()
    return RunReport(
        run,
        breaks,
        findings,
        costs,
        layers,
        compacted_turns(run),
        lines,
        cost_of_all([own], prices),
        agents,
        Tokens.total(each.tokens for each in (own, *agents)),
        total,
        unpriced_models([own, *agents], prices),
        spend=[] if total is None else shares,
        messages=message_costs(evidence, agents, prices),
        first_prompt=prompt,
        own_files=own_files,
        prices=prices,
    )
