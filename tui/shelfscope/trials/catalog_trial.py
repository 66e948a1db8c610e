"""Tries a message on the Catalog's own prompt. Only `describe` and its like are answered."""

import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, NamedTuple

from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import compact, dig, text_of
from shelfscope.calls.attempt import Attempt
from shelfscope.calls.dispatcher import NoServers, PipelineDispatcher
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.catalog.values import ToolCall
from shelfscope.prompts.dialects import in_dialect
from shelfscope.prompts.request import Block, BlockKind, Request, SentTool
from shelfscope.prompts.wire.values import new_id
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.outbound import Outbound
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.model import answer_text, unwrapped
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials.endpoint import Endpoint
from shelfscope.trials.samples import Sample, Sampler, no_verdict, still_looking, without_call
from shelfscope.trials.sender import Sender, ask, cut_off_by_the_cap

# Enough for a reasoning model to think before it picks.
_MAX_OUTPUT = 4096


class Watcher(NamedTuple):
    """Callbacks for a screen. Each gets the sample's number first."""

    on_text: Callable[[int, str], None] | None = None
    on_step: Callable[[int, Attempt], None] = lambda n, attempt: None


def first_request(snapshot: Snapshot, message: str, model: str) -> Request:
    """The Resident segment, `tool_defs` and the message."""
    tools = (
        SentTool(tool.name, tool.description, compact(in_dialect(tool)), tool.input_schema)
        for tool in snapshot.view.tool_defs()
    )
    blocks = Block("system", snapshot.view.render(), cache_mark="5m"), Block("user", message)
    return Request(blocks, tuple(tools), model, is_streamed=True, max_tokens=_MAX_OUTPUT)


def _pick(snapshot: Snapshot, name: str, args: Any) -> Sample | None:
    """None for a call that only looks around."""
    view, (name, args) = snapshot.view, unwrapped(name, args)
    if name in view.doors and name != "call":
        skill = text_of(dig(args, "path")).removeprefix("skill ").partition("/")[0]
        return Sample(skill) if name == "read" and view.holds("skill", skill) else None
    try:
        view.resolve_call(ToolCall("", "call", {"name": name, "args": args}))
    except AxError as error:
        return Sample(name.removeprefix("skill "), error.subject)
    return Sample(name)


@contextlib.asynccontextmanager
async def catalog_sampler(
    snapshot: Snapshot, message: str, to: Endpoint, steps: int, sender: Sender, watcher: Watcher
) -> AsyncIterator[Sampler]:
    """Gives the function that takes one sample. Its claims go to a store that is thrown away."""

    async def take(n: int) -> Sample:
        dispatcher = PipelineDispatcher(snapshot, pipeline)
        request = first_request(snapshot, message, to.model)
        on_text = watcher.on_text and partial(watcher.on_text, n)
        for step in range(1, steps + 1):
            path, body = to.encode(request)
            flow = await ask(session, to.flow(path, body), on_text)
            if cut_off := cut_off_by_the_cap(flow):
                return cut_off
            response = answer_of(flow)
            if undecided := no_verdict(response):
                return undecided
            if not response.calls:
                return without_call(response)
            found = (_pick(snapshot, c.tool, parsed_arguments(c.arguments)) for c in response.calls)
            if picks := list(filter(None, found)):
                return picks[0].of(response, [sample.pick for sample in picks])
            if step < steps:
                added = await _with_results(
                    dispatcher, response.blocks, partial(watcher.on_step, n)
                )
                request = request._replace(blocks=(*request.blocks, *added))
        return still_looking(response, steps)

    with (
        tempfile.TemporaryDirectory(prefix="shelfscope-") as scratch,
        contextlib.closing(Store(os.path.join(scratch, "claims.sqlite3"))) as store,
    ):
        pipeline = Pipeline(store, NoServers(), "try", for_a_model=True)
        session = sender.session(Outbound(os.environ, reuses_connections=False))
        async with contextlib.aclosing(session):
            yield take


async def _with_results(
    dispatcher: PipelineDispatcher, said: tuple[Block, ...], on_step: Callable[[Attempt], None]
) -> list[Block]:
    """The model's message, and then the result of each of its calls."""
    blocks, results = [], []
    for block in said:
        if block.kind is BlockKind.TOOL_CALL:
            block = block._replace(call_id=block.call_id or new_id("call"))
            call = ToolCall(block.call_id, block.tool, parsed_arguments(block.arguments))
            attempt = await dispatcher.attempt(call)
            on_step(attempt)
            text = str(attempt.error) if attempt.error else answer_text(attempt.answer)
            result = Block("tool", text, BlockKind.TOOL_RESULT, call_id=call.id, tool=call.name)
            results.append(result._replace(is_error=attempt.error is not None))
        blocks.append(block)
    return [*blocks, *results]
