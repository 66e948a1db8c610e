"""Tries a message on a real host. Each response is held whole, so no call that acts reaches it."""

import asyncio
import contextlib
import json
import os
import re
import tempfile
import threading
from functools import reduce
from operator import or_

from aiohttp import web

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.runs.arguments import arguments_text
from shelfscope.analysis.runs.diagnoses import schema_errors
from shelfscope.base.errors import AxError
from shelfscope.base.text import clip
from shelfscope.hosts import registry
from shelfscope.hosts.capture import program_of
from shelfscope.hosts.process import HostProcess, redactor_for
from shelfscope.hosts.protocol import StartPlan, cannot_ask
from shelfscope.hosts.routing import route_host
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import format_of
from shelfscope.proxy.bodies import decoded
from shelfscope.proxy.capture import Recorder, is_turn
from shelfscope.proxy.forwarder import Forwarder, end_to_end, own_error, read_body
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.jsonl import parse
from shelfscope.runs.targets import CATALOG_TARGETS
from shelfscope.sources.entries import PartKind
from shelfscope.trials.hosted_tools import without_hosted_tools
from shelfscope.trials.samples import Sample, answer_in_words, still_looking, without_call
from shelfscope.trials.sender import Outgoing, Sender

_DESCRIBE_THE_BODY = ("content-length", "content-encoding")
# Codex's newer models call an MCP tool from a script.
_TOOL_IN_SCRIPT = re.compile(r"\btools\.(mcp__\w+)\(")


def misfit_of(call: Block, request: Request) -> str:
    """Why the call's arguments do not fit its tool's schema, if the request has that."""
    tool = next((t for t in request.tools if t.name == call.tool and t.input_schema), None)
    return "; ".join(schema_errors(tool, parsed_arguments(call.arguments))) if tool else ""


class HostSampler:
    """Starts the host once for each sample. `model` is the one that it asked for."""

    def __init__(self, builder: HostBuilder, message: str, steps: int, sender: Sender) -> None:
        builder.refuse_broken_settings()
        self.name, self.host, self.model = builder.name, registry.host(builder.name), ""
        self.steps, self.sender, self._host_env = steps, sender, builder.host_env.afresh()
        self._program = program_of(self.name, self._host_env)
        self._plan = self.host.headless(self._host_env, message)
        self._targets = reduce(or_, (f.targets for f in self.host.run_formats()), CATALOG_TARGETS)
        skills = [entry for entry in builder.prediction.entries if entry.kind is PartKind.SKILL]
        self._by_folder = {os.path.basename(os.path.dirname(e.file)): e.name for e in skills}

    def pick(self, call: Block, request: Request) -> Sample | None:
        """None for a call that may be passed on: the host's tool search, or a read of a file."""
        host, args = self.host, parsed_arguments(call.arguments)
        target = self._targets.target(
            call.tool, args if isinstance(args, dict) else {"input": args}
        )
        if call.tool == host.search_tool:
            return None
        if call.tool in (*host.reading_tools, *host.shell_tools):
            opens = call.tool in host.shell_tools or "read" in call.tool.lower()
            if opens and "SKILL.md" in call.arguments and target and "*" not in target:
                return Sample(self._by_folder.get(target, target))
            if call.tool in host.reading_tools:
                return None
            if in_script := _TOOL_IN_SCRIPT.search(call.arguments):
                return Sample(in_script[1])
            return Sample(undecided=f"it ran a command first: {clip(arguments_text(args), 120)}")
        name = self._by_folder.get(target or "", target) if "SKILL.md" in call.arguments else target
        return Sample((name or call.tool).lstrip("/"), misfit_of(call, request))

    async def __call__(self, n: int) -> Sample:
        plan, ended = self._plan, threading.Event()
        variables = {**self._host_env.variables, **plan.env}
        host_env = self._host_env._replace(
            variables={name: value for name, value in variables.items() if value is not None},
            args=tuple(plan.args),
        )
        with (
            tempfile.TemporaryDirectory(
                prefix="shelfscope-", ignore_cleanup_errors=True
            ) as scratch,
            LoopbackServer() as server,
        ):
            upstreams = Upstreams(server.url)
            redirect = route_host(self.name, host_env, upstreams, scratch)
            outbound = Outbound({**host_env.variables, **redirect.own_variables})
            gate = _Gate(self, upstreams, outbound)
            async with contextlib.aclosing(outbound), server.serving(gate):
                start = StartPlan(redirect.args, redirect.env, plan.grace)
                process = HostProcess(self._program, start, host_env, scratch, ended)
                try:
                    await gate.wait(ended)
                finally:
                    # The host ends before its connection does, so that it cannot retry.
                    await asyncio.shield(asyncio.to_thread(process.close))
        if gate.result.done():
            return gate.result.result()
        why = (
            "it ended with no answer from a model"
            if gate.has_ended
            else "timeout: it sent no request"
        )
        said = process.describe_output(redactor_for(self.host, host_env))
        raise cannot_ask(self.host.title, why, said)


class _Gate:
    """The server's handler for one sample. `result` is set when the sample is decided."""

    def __init__(self, sampler: HostSampler, upstreams: Upstreams, outbound: Outbound) -> None:
        self.result: asyncio.Future[Sample] = asyncio.Future()
        self.has_ended = False
        self._sampler, self._upstreams, self._outbound = sampler, upstreams, outbound
        self._forward = Forwarder(upstreams, outbound, Recorder(sampler.sender.writer))
        self._steps = self._in_flight = 0

    async def wait(self, ended: threading.Event) -> None:
        """Until there is a result, the host ends, or it has been idle for the whole timeout."""
        idle = 0.0
        while not (self.result.done() or self.has_ended or idle > self._sampler.sender.timeout):
            await asyncio.wait([self.result], timeout=0.05)
            idle, self.has_ended = 0 if self._in_flight else idle + 0.05, ended.is_set()

    async def __call__(self, http: web.BaseRequest) -> web.StreamResponse:
        address = self._upstreams.resolve(http.raw_path, {name.lower() for name in http.headers})
        if address is None or not is_turn(http):
            return await self._forward(http)
        self._in_flight += 1
        try:
            response = None if self.result.done() else await self._held(http, address)
        except AxError as error:
            response = None
            if not self.result.done():
                self.result.set_exception(error)
        except ValueError as error:
            return own_error(400, str(error))
        finally:
            self._in_flight -= 1
        return await asyncio.Future() if response is None else response

    async def _held(self, http: web.BaseRequest, address: str) -> web.Response | None:
        """The response for the host, or None if it must not see it."""
        raw = decoded(await read_body(http), http.headers.get("content-encoding", ""))
        body, removed = without_hosted_tools(parse(raw) or {})
        # A web search only reads, and is part of the prompt that the host really sends.
        if any("search" not in name.lower() for name in removed):
            raw = json.dumps(body).encode()
        wire, sampler = format_of(body, http.path), self._sampler
        request = wire.parse_request(parse(raw) or {}, http.path)
        headers = [h for h in end_to_end(http.headers) if h[0].lower() not in _DESCRIBE_THE_BODY]
        out = Outgoing(address, headers, raw, wire, request, sampler.name)
        answer = await sampler.sender.send(self._outbound, out)
        # A request with no tools is the host's own, such as for a route or a title.
        is_own = not (request.tools or answer.response.calls)
        sample = None if is_own else self._verdict(request, answer.response)
        if sample is None:
            passed = [
                h for h in end_to_end(answer.headers) if h[0].lower() not in _DESCRIBE_THE_BODY
            ]
            return web.Response(body=answer.body, headers=passed)
        if not self.result.done():
            self.result.set_result(sample)
        return None

    def _verdict(self, request: Request, response: Response) -> Sample | None:
        sampler, self._steps = self._sampler, self._steps + 1
        sampler.model = request.model or response.model
        if not response.calls:
            return without_call(response)
        found = [s for s in (sampler.pick(call, request) for call in response.calls) if s]
        if any(block.kind is BlockKind.UNKNOWN for block in response.blocks):
            found.append(Sample(undecided="its answer had a part that could be a call"))
        for sample in sorted(found, key=lambda each: bool(each.undecided)):
            return sample._replace(answer=answer_in_words(response))
        return still_looking(response, sampler.steps) if self._steps >= sampler.steps else None
