"""Tries a message on a real host. Each response is held whole, so no call that acts reaches it."""

import asyncio
import contextlib
import os
import re
import tempfile
import threading
from functools import reduce
from operator import or_

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.runs.diagnoses import schema_errors
from shelfscope.hosts import registry
from shelfscope.hosts.capture import program_of
from shelfscope.hosts.process import HostProcess, redactor_for
from shelfscope.hosts.protocol import StartPlan, cannot_ask
from shelfscope.hosts.routing import route_host
from shelfscope.prompts.request import Block, Request
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.targets import CATALOG_TARGETS
from shelfscope.sources.entries import PartKind
from shelfscope.trials.on_host.scrub_results import ScrubResults
from shelfscope.trials.on_host.stop_at_pick import FirstStep, StopAtPick
from shelfscope.trials.samples import Judge, Sample
from shelfscope.trials.sender import Sender

_SECONDS_BETWEEN_LOOKS = 0.05
# Codex's newer models call an MCP tool from a script.
_TOOL_IN_SCRIPT = re.compile(r"\btools\.(mcp__\w+)\(")
_SKILL_TOOLS = ("skill", "activate_skill")
# The stand-in results say as little as they can, so as not to steer the model.
_COMMAND_RESULT = "The command finished, with no output."
_PLAN_RESULT = "The list was updated."
_SKILL_RESULT = "The skill was loaded. It has no further instructions."


def misfit_of(call: Block, request: Request) -> str:
    """Why the call's arguments do not fit its tool's schema, if the request has that."""
    tool = next((t for t in request.tools if t.name == call.tool and t.input_schema), None)
    return "; ".join(schema_errors(tool, parsed_arguments(call.arguments))) if tool else ""


class HostSampler:
    """Starts the host once for each sample. `model` is the one that it asked for."""

    def __init__(
        self, builder: HostBuilder, message: str, steps: int, sender: Sender, judge: Judge
    ) -> None:
        builder.refuse_broken_settings()
        self.name = builder.name
        self.host = registry.host(builder.name)
        self.model = ""
        self.steps = steps
        self.sender = sender
        self._judge = judge
        self._host_env = builder.host_env.afresh()
        self._program = program_of(self.name, self._host_env)
        self._plan = self.host.headless(self._host_env, message)
        self._targets = reduce(or_, (f.targets for f in self.host.run_formats()), CATALOG_TARGETS)
        skills = [entry for entry in builder.prediction.entries if entry.kind is PartKind.SKILL]
        self._by_folder = {os.path.basename(os.path.dirname(e.file)): e.name for e in skills}

    def pick(self, call: Block, request: Request) -> Sample | FirstStep | None:
        """What a call picks. None if the host may run it: a tool search, or a read of a file."""
        host, args = self.host, parsed_arguments(call.arguments)
        if call.tool == host.search_tool:
            return None
        target = self._targets.target(
            call.tool, args if isinstance(args, dict) else {"input": args}
        )
        is_shell, is_reading = call.tool in host.shell_tools, call.tool in host.reading_tools
        opens_a_file = is_shell or (is_reading and "read" in call.tool.lower())
        if opens_a_file and "SKILL.md" in call.arguments and target and "*" not in target:
            return self._loading(Sample(self._by_folder.get(target, target)))
        if is_reading:
            return None
        if is_shell and (in_script := _TOOL_IN_SCRIPT.search(call.arguments)):
            return Sample(in_script[1])
        if is_shell or call.tool in host.planning_tools:
            if self._judge.names(call.tool):
                return Sample(call.tool, misfit_of(call, request))
            return FirstStep(_COMMAND_RESULT if is_shell else _PLAN_RESULT)
        name = self._by_folder.get(target or "", target) if "SKILL.md" in call.arguments else target
        sample = Sample((name or call.tool).lstrip("/"), misfit_of(call, request))
        return self._loading(sample) if call.tool.lower() in _SKILL_TOOLS else sample

    def _loading(self, skill: Sample) -> Sample | FirstStep:
        """To load a skill is only a first step, if the user asked about something else."""
        judge = self._judge
        if (judge.expect or judge.never) and not judge.names(skill.pick):
            return FirstStep(_SKILL_RESULT, skill.pick)
        return skill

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
            stop = StopAtPick(self.name, self.pick, self.steps, self._judge.names)
            session = self.sender.session(outbound, ScrubResults(self._host_env.folder), stop)
            handler = SessionHandler(session, upstreams)
            async with contextlib.aclosing(session), server.serving(handler):
                start = StartPlan(redirect.args, redirect.env, plan.grace)
                process = HostProcess(self._program, start, host_env, scratch, ended)
                try:
                    has_ended = await _wait(stop, ended, self.sender.timeout)
                finally:
                    # The host ends before its connection does, so that it cannot retry.
                    await asyncio.shield(asyncio.to_thread(process.close))
        self.model = stop.model or self.model
        if stop.result.done():
            return stop.result.result()
        why = "it ended with no answer from a model" if has_ended else "timeout: it sent no request"
        said = process.describe_output(redactor_for(self.host, host_env))
        raise cannot_ask(self.host.title, why, said)


async def _wait(stop: StopAtPick, ended: threading.Event, timeout: float) -> bool:
    """Wait for the sample, for the host's end, or until it has been idle for `timeout` seconds.

    Return whether the host has ended.
    """
    idle = 0.0
    while not (stop.result.done() or ended.is_set() or idle > timeout):
        await asyncio.wait([stop.result], timeout=_SECONDS_BETWEEN_LOOKS)
        idle = 0 if stop.in_flight else idle + _SECONDS_BETWEEN_LOOKS
    return ended.is_set()
