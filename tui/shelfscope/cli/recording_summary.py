"""The few lines that `record` prints at the end."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shelfscope.analysis.runs.cache_breaks import cache_breaks
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.money import cost_of_all
from shelfscope.base.findings import in_order, tally
from shelfscope.base.secrets import find_secrets
from shelfscope.base.sequences import Incremental
from shelfscope.base.text import clip, count, one_line
from shelfscope.cli import output
from shelfscope.hosts.routing import host_in
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire.values import as_text
from shelfscope.proxy.addons.replay import recorded_turns
from shelfscope.proxy.addons.save import Save, Skipped
from shelfscope.runs.model import Answerer, Run

_FINDINGS_SHOWN = 3


def summary_lines(save: Save, command: Sequence[str], prices: Prices) -> Iterator[str]:
    """What was recorded and what was not, its findings, and how to open it."""
    writer = save.writer
    for cause, times in writer.lost.items():
        yield f"shelfscope: {count(times, 'request')} could not be recorded: {cause}"
    if not writer.written:
        if not writer.lost:
            yield f"shelfscope: nothing was recorded. {_likely_cause(save, command)}"
        return
    library = open_library()
    runs = library.open_files([writer.path])
    found = (
        finding for run in runs for finding in diagnoses(run, cache_breaks(run, {}, os.getcwd()))
    )
    findings = in_order(dict.fromkeys([*library.problems, *found]))
    totals = _totals(runs) if runs else f"{count(writer.written, 'request')} that cannot be read"
    if any(run.spends and run.is_use for run in library.runs):
        cost = cost_of_all(library.runs, prices)
        totals += ", cost unknown" if cost is None else f", {dollars(cost)} at list prices"
    yield f"shelfscope: recorded {totals}; {tally(findings) if findings else 'no findings'}"
    for finding in findings[:_FINDINGS_SHOWN]:
        yield f"  {finding.severity}: {one_line(clip(finding.message, 200))}"
    if kinds := _secrets_in(runs):
        yield f"  It seems to hold a secret ({', '.join(kinds)}). Check it before you share it."
    yield f"  Open it: shelfscope {shlex.quote(output.here(writer.path))}"
    if runs:
        main = max(reversed(runs), key=lambda run: (not run.parent, len(run.turns)))
        yield f"  Print it: shelfscope show {main.id[:8]}"


def _totals(runs: Sequence[Run]) -> str:
    turns = count(sum(len(run.turns) for run in runs), "turn")
    turns += f" in {len(runs)} runs" if len(runs) > 1 else ""
    if runs[0].answered_by != Answerer.PROVIDER:
        return f"{turns}, answered by the {runs[0].answered_by}, so no tokens were spent"
    used = Tokens.total(run.tokens for run in runs)
    return f"{turns}, {used.sent:,} tokens in and {used.output:,} out"


def _secrets_in(runs: Sequence[Run]) -> list[str]:
    """The kinds of secret in the requests, and in each run's last response."""
    # In JSON, a line end would join its `n` to the next word.
    text = "\n".join(_distinct_texts(runs)).replace("\\n", "\n")
    return sorted({kind for kind, _ in find_secrets(text)})


def _distinct_texts(runs: Sequence[Run]) -> set[str]:
    """Each message, tool and setting that was sent, once, and each run's last response."""
    texts: set[str] = set()
    by_key: dict[str, Incremental[object, None]] = defaultdict(Incremental)
    for turn in recorded_turns(runs):
        for key, value in turn.body.items():
            items = value if isinstance(value, list) else [value]
            by_key[key].each(items, lambda index, item: texts.add(as_text(item)))
    for run in runs:
        for last in run.requests(run.turns[-1:]):
            if last and last.stored and (response := last.stored.raw_response()):
                texts.add(response.decode(errors="replace"))
    return texts


def _likely_cause(save: Save, command: Sequence[str]) -> str:
    skipped = save.skipped
    if skipped[Skipped.NO_UPSTREAM]:
        return "The agent dropped the path of the base URL, which names the provider."
    if skipped[Skipped.WEBSOCKET]:
        return "The agent asked for a WebSocket, and only HTTP can be recorded."
    if skipped:
        return f"{count(skipped.total(), 'request')} came, but none asked a model for a turn."
    if not command:
        return "No request came. Were the variables exported where the agent runs?"
    if host_in(command)[0]:
        return "No request came: it ended before a message, or its sign-in has a fixed address."
    return (
        "No request came. The command may have ended before it called a model, or may set a base "
        "URL in its code or settings, which beats the environment. Bedrock and Vertex AI do too."
    )
