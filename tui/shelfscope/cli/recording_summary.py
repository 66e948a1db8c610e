"""The few lines that `record` prints at the end."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.loops import repeated_failures
from shelfscope.analysis.runs.money import cost_of_all, turn_rates
from shelfscope.analysis.runs.problems import no_usage
from shelfscope.analysis.runs.problems.failed_calls import failed_text
from shelfscope.analysis.runs.problems.loop_lines import named_loops
from shelfscope.base.findings import in_order, tally
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, count, one_line
from shelfscope.cli import output
from shelfscope.cli.replay_source import read_recording
from shelfscope.hosts.routing import host_in
from shelfscope.prompts.prices import Prices, Sale, dollars, total_cost
from shelfscope.prompts.response import Tokens
from shelfscope.proxy.addons.save import Save, Skipped
from shelfscope.proxy.other_requests import Endpoint, stated_usage
from shelfscope.runs.exchange import StoredExchange
from shelfscope.runs.model import Answerer, Run
from shelfscope.runs.summary import Summary

_FINDINGS_SHOWN = 3
_ENDPOINTS_SHOWN = 5
_SKIPPED = {
    Skipped.NO_UPSTREAM: "without the path of the base URL, which names the provider",
    Skipped.WEBSOCKET: "for a WebSocket, which cannot be recorded",
    Skipped.UNANSWERED: "that could not be read or answered",
}


class _Other(NamedTuple):
    """A recorded request that asked for no turn. `cost` is None if it cannot be priced."""

    endpoint: Endpoint
    tokens: Tokens
    cost: float | None
    # Whether a provider did the work, and so may charge for it.
    may_be_charged: bool


def summary_lines(
    save: Save, command: Sequence[str], answerer: Answerer, prices: Prices
) -> Iterator[str]:
    """What was recorded and what was not, what went wrong, and how to open it."""
    writer = save.writer
    for cause, times in writer.lost.items():
        yield f"shelfscope: {count(times, 'request')} could not be recorded: {cause}"
    if not writer.written:
        if not writer.lost:
            yield f"shelfscope: nothing was recorded. {_likely_cause(save, command)}"
        return
    if not os.path.isfile(writer.path):
        yield f"shelfscope: wrote {count(writer.written, 'request')} to {writer.path}"
        return
    library = open_library()
    runs = library.open_files([writer.path])
    contents = runs[0].contents if runs else read_recording(writer.path)
    others = [_priced(stored, prices) for stored in contents.other_exchanges()]
    found = (
        finding for run in runs for finding in diagnoses(run, cache_breaks(run, {}, os.getcwd()))
    )
    findings = in_order(dict.fromkeys([*library.problems, *found]))
    totals = _counts(runs, others)
    if answerer is Answerer.PROVIDER:
        totals += _spending(runs, library.runs, others, prices)
    else:
        totals += f", answered by the {answerer}"
    loops = [loop for run in runs for loop in named_loops(run, repeated_failures(run))]
    problems = [
        tally(findings) if findings else "",
        count(len(loops), "loop") if loops else "",
        failed_text([call for run in runs for call in run.calls]),
    ]
    if findings or runs:
        totals += f"; {', '.join(filter(None, problems)) or 'no findings'}"
    yield f"shelfscope: recorded {totals}"
    yield from _other_lines(save, others)
    for finding in findings[:_FINDINGS_SHOWN]:
        yield f"  {finding.severity}: {one_line(clip(finding.message, 200))}"
    for loop in loops[:_FINDINGS_SHOWN]:
        yield f"  loop: {one_line(clip(Redactor()(loop.text), 200))}"
    for fix in dict.fromkeys(each.fix for each in findings if each.code == "no-usage"):
        yield f"  To get the usage: {fix}"
    if writer.hidden:
        yield f"  {count(writer.hidden, 'secret')} hidden in the recording."
    if runs:
        # A fork's parent is in another file, so it is a top-level run here.
        ids = {run.id for run in runs}
        main = max(reversed(runs), key=lambda run: (run.parent not in ids, len(run.turns)))
        yield f"  Open it: shelfscope {shlex.quote(output.here(writer.path))}"
        yield f"  Print it: shelfscope show {main.id[:8]}"
    elif not save.turns:
        yield "  No request asked a model for a turn, so there is no run to open."


def replay_summary_lines(save: Save, command: Sequence[str], answered: int) -> Iterator[str]:
    """How many requests a replay answered, what else came, and what it wrote for --out."""
    writer = save.writer
    if not writer.written and not writer.lost:
        yield f"shelfscope: nothing was replayed. {_likely_cause(save, command)}"
        return
    yield f"shelfscope: {count(answered, 'request')} answered by the replay, at no cost"
    yield from _other_lines(save, [])
    if writer.path == os.path.abspath(os.devnull):
        return
    for cause, times in writer.lost.items():
        yield f"  {count(times, 'request')} could not be recorded: {cause}"
    if writer.hidden:
        yield f"  {count(writer.hidden, 'secret')} hidden in the recording."
    path = shlex.quote(output.here(writer.path))
    yield f"  Wrote {count(writer.written, 'request')} to {path}"


def _priced(stored: StoredExchange, prices: Prices) -> _Other:
    exchange = stored.exchange
    endpoint = Endpoint.of_exchange(exchange)
    is_done = exchange.answered_by == Answerer.PROVIDER and exchange.status < 400
    # A look-up may quote the usage of an earlier response, which is not charged again.
    if endpoint.is_look_up or not is_done:
        return _Other(endpoint, Tokens(), None, may_be_charged=False)
    model, tokens = stated_usage(stored)
    cost = prices.billed(Sale(model, upstream=exchange.upstream), tokens) if any(tokens) else None
    return _Other(endpoint, tokens, cost, may_be_charged=True)


def _counts(runs: Sequence[Run], others: Sequence[_Other]) -> str:
    text = count(sum(len(run.turns) for run in runs), "turn")
    if len(runs) > 1:
        text += f" in {len(runs)} runs"
    if others:
        text += f" and {count(len(others), 'other request')}"
    return text


def _spending(
    runs: Sequence[Run], summaries: Sequence[Summary], others: Sequence[_Other], prices: Prices
) -> str:
    """The tokens and the cost of the turns and the other requests, apart from replayed ones."""
    turns = [turn for run in runs for turn in run.turns]
    live = [turn for turn in turns if turn.answered_by != Answerer.REPLAY]
    if turns and not live and not any(other.may_be_charged for other in others):
        return ", answered from the recording at no cost"
    replayed = ""
    if len(live) < len(turns):
        replayed = (
            f", {len(turns) - len(live):,} from the recording at no cost and {len(live):,} live"
        )
    used = Tokens.total([*(turn.tokens for turn in live), *(other.tokens for other in others)])
    if not any(used):
        return f"{replayed}, with no usage reported{_estimate(runs, prices)}"
    costs: list[float | None] = [other.cost for other in others if other.cost is not None]
    if any(summary.spends for summary in summaries):
        costs.append(cost_of_all(summaries, prices))
    cost = total_cost(costs)
    price = "cost unknown" if cost is None else f"{dollars(cost)} at list prices"
    counted = [turn for turn in live if any(turn.tokens)]
    if counted and all(t.billing and t.billing.stated_cost is not None for t in counted):
        price = price.replace("at list prices", "as billed")
    if estimate := _estimate(runs, prices):
        price += f", and more with no usage reported{estimate}"
    return f"{replayed}, {used.sent:,} tokens in and {used.output:,} out, {price}"


def _estimate(runs: Sequence[Run], prices: Prices) -> str:
    """Our estimate for the turns that reported no usage, in brackets. Empty if there is none."""
    each: list[Tokens] = []
    costs: list[float | None] = []
    for run in runs:
        estimated = no_usage.estimates(run)
        rates = turn_rates(run, prices) if estimated else []
        for number, used in estimated.items():
            own_rates = rates[number]
            each.append(used)
            costs.append(own_rates.cost(used) if own_rates else None)
    if not each:
        return ""
    total, cost = Tokens.total(each), total_cost(costs)
    price = "" if cost is None else f", {dollars(cost)} at list prices"
    return f" (an estimate: about {total.sent:,} tokens in and {total.output:,} out{price})"


def _other_lines(save: Save, others: Sequence[_Other]) -> Iterator[str]:
    """Names each request that is no turn, and says what the totals leave out."""
    priced = Counter(other.endpoint for other in others if other.cost is not None)
    unpriced = Counter(o.endpoint for o in others if o.may_be_charged and o.cost is None)
    rest = Counter(other.endpoint for other in others) - priced - unpriced - save.unanswered
    for heading, endpoints in (
        ("In the total", priced),
        ("Left out of the cost, for want of usage or a price", unpriced),
        ("Not answered, or given a made-up token count", save.unanswered),
        ("Also recorded", rest),
    ):
        if endpoints:
            yield f"  {heading}: {_listed(endpoints)}"
    for reason, times in save.skipped.items():
        yield f"  Left out: {count(times, 'request')} {_SKIPPED[reason]}"


def _listed(endpoints: Counter[Endpoint]) -> str:
    names = [
        one_line(clip(str(endpoint), 80)) + (f" ×{times:,}" if times > 1 else "")
        for endpoint, times in endpoints.most_common(_ENDPOINTS_SHOWN)
    ]
    if len(endpoints) > _ENDPOINTS_SHOWN:
        names.append(f"and {len(endpoints) - _ENDPOINTS_SHOWN:,} more")
    return ", ".join(names)


def _likely_cause(save: Save, command: Sequence[str]) -> str:
    skipped = save.skipped
    if skipped[Skipped.NO_UPSTREAM]:
        return "The agent dropped the path of the base URL, which names the provider."
    if skipped[Skipped.WEBSOCKET]:
        return "The agent asked for a WebSocket, and only HTTP can be recorded."
    if skipped:
        return f"{count(skipped.total(), 'request')} came, but none could be read or answered."
    if not command:
        return "No request came. Were the variables exported where the agent runs?"
    if host_in(command)[0]:
        return "No request came: it ended before a message, or its sign-in has a fixed address."
    return (
        "No request came. The command may have ended before it called a model, or may set a base "
        "URL in its code or settings, which beats the environment. Bedrock and Vertex AI do too."
    )
