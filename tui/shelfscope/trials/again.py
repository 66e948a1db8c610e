"""Sends a recorded request again, as it was or after an edit."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import yaml

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.turn_context import recorded_request
from shelfscope.base import files
from shelfscope.base.editor import editor_command
from shelfscope.base.encoding import decode
from shelfscope.base.errors import E_CONFIG, AxError, invalid
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, record_of
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import FORMATS, format_of, usual_format
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.session import Session
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.exchange import Exchange, TriedTurn
from shelfscope.runs.model import Answerer, EventKind, Run
from shelfscope.runs.record_lines import parse
from shelfscope.runs.targets import CATALOG_TARGETS
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.carry import for_another_model, in_another_format
from shelfscope.trials.endpoint import Endpoint, endpoint
from shelfscope.trials.hosted_tools import without_hosted_tools
from shelfscope.trials.on_host.host_trial import misfit_of
from shelfscope.trials.recorded_endpoint import recorded_endpoint
from shelfscope.trials.samples import Sample, no_verdict, without_call
from shelfscope.trials.sender import ask, cut_off_by_the_cap

_HEADING = "# Edit the request, save and quit. Text after `|` is sent as it stands.\n"
_BETA = re.compile(r"[\w.-]+", re.ASCII)


class Resend(NamedTuple):
    """A body for an endpoint. `path` is below the endpoint's base URL."""

    to: Endpoint
    path: str
    body: Record
    headers: Mapping[str, str]
    # What the recorded request had, and could not be carried into another format.
    lost: Sequence[str] = ()
    # Whether the body is the recorded one, and now goes to another model.
    is_for_another_model: bool = False
    # The turn that it comes from, which the trial's recording keeps with each sample.
    tried: TriedTurn | None = None

    def marked_as_changed(self) -> "Resend":
        """The same, but its samples are recorded as those of a changed request."""
        tried = self.tried and TriedTurn(self.tried.run, self.tried.turn, is_changed=True)
        return self._replace(tried=tried)

    @property
    def note(self) -> str:
        """A sentence on what could not be carried to this model. It is empty if all could."""
        lost = "; ".join([*self.lost, *self._carried()[1]])
        return lost and f"Could not be carried to {self.to.format}:{self.to.model}: {lost}."

    def _carried(self) -> tuple[Record, list[str]]:
        if self.is_for_another_model:
            return for_another_model(self.body, self.to)
        return self.body, []

    def flow(self) -> tuple[Flow, list[str]]:
        """The flow to send, and the names of the provider's own tools, which it leaves out."""
        body, removed = without_hosted_tools(self._carried()[0])
        flow = self.to.flow(self.path, body, self.headers)
        flow.tried = self.tried
        return flow, removed


def resend(run: Run, turn: int, host_env: HostEnvironment) -> Resend:
    """The recorded body if there is one and the format stays, or else the request encoded anew.

    It goes where it went before, unless `host_env.model` is FORMAT:NAME.
    """
    given_model = host_env.model
    recorded = recorded_request(run, turn)
    if recorded.missing:
        subject = f"the record does not hold {recorded.missing}"
        raise invalid("send the turn again", subject, "Record the agent with `shelfscope record`.")
    body, request = parse(recorded.raw or b""), recorded.request
    wire = format_of(body, recorded.path) if body else None
    model = request.model or run.turns[turn].model
    was = next((name for name, each in FORMATS.items() if each is wire), usual_format(model))
    named, _, rest = (given_model or "").partition(":")
    name, model = (named, rest) if named in FORMATS else (was, given_model or model)
    if not model:
        raise AxError(
            E_CONFIG, "send the turn again", "it names no model", "Add --model FORMAT:NAME."
        )
    if named in FORMATS:
        to = endpoint(name, model, host_env.variables)
    else:
        exchange = recorded.stored.exchange if recorded.stored else Exchange()
        to = recorded_endpoint(exchange, name, model, host_env, is_new_model=bool(given_model))
    is_for_another_model = model != (request.model or run.turns[turn].model)
    if name != was or (body is None and is_for_another_model):
        carried, lost = in_another_format(request, to)
        return Resend(to, *to.encode(carried), {}, lost)
    path, encoded = to.encode(request)
    if body is None:
        return Resend(to, path, encoded, {})
    body = record_of(body.get("request")) or body if name == "gemini" else body | {"model": model}
    # A beta that goes with a sign-in is refused with a key.
    recorded_betas = map(str.strip, recorded.headers.get("anthropic-beta", "").split(","))
    betas = [beta for beta in recorded_betas if _BETA.fullmatch(beta) and "oauth" not in beta]
    headers = {"anthropic-beta": ",".join(betas)} if betas else {}
    return Resend(to, path, body, headers, is_for_another_model=is_for_another_model)


def start_from_the_record(budget: Budget, run: Run, turn: int, unedited: Resend) -> None:
    """Tell the budget what the turn took. A stand-in's count is made up, so it is left out."""
    recorded = run.turns[turn]
    if recorded.answered_by == Answerer.STAND_IN:
        return
    was_asked = recorded_request(run, turn).request.model or recorded.model
    answered_as = recorded.model if unedited.to.model == was_asked else None
    budget.start_from(unedited.flow()[0].request, recorded.tokens.sent, answered_as)


class _ReadableDumper(yaml.SafeDumper):
    """Writes text of several lines as it stands, and not with escapes."""


_ReadableDumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def edited(body: Record) -> Record:
    """The body after the user has edited it as YAML. If that fails, the file is kept."""
    text = yaml.dump(body, Dumper=_ReadableDumper, allow_unicode=True, sort_keys=False, width=2**31)
    handle, file = tempfile.mkstemp(prefix="shelfscope-request-", suffix=".yaml")
    with open(handle, "w", encoding="utf-8") as out:
        out.write(_HEADING + text)
    kept = f"Nothing was sent. Your edit is kept in {file}."
    try:
        subprocess.run(editor_command(file, 1), check=True)
        value = yaml.safe_load(decode(files.read_bytes(file, files.MANIFEST_LIMIT)))
        result = record_of(json.loads(json.dumps(value, default=str)))
    except (OSError, subprocess.CalledProcessError) as error:
        raise AxError(E_CONFIG, "edit the request", f"$EDITOR failed: {error}", kept) from None
    except (yaml.YAMLError, Unreadable, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        subject = f"{file}:{mark.line + 1 if mark else 1}: {getattr(error, 'problem', error)}"
        raise AxError(E_CONFIG, "read the edited request", subject, kept) from None
    os.remove(file)
    if not result:
        raise invalid("send the turn again", "the edited request is empty", "Nothing was sent.")
    return result


def recorded_answer(run: Run, turn: int) -> str:
    """In the same words as a new answer. It is empty if the record has none."""
    kinds = (EventKind.ASSISTANT, EventKind.CALL, EventKind.ERROR)
    lines = (
        f"→ {timeline.step_text(run, e)}"
        if e.kind is EventKind.CALL
        else timeline.whole_texts(run, [e])[0]
        for e in run.events
        if e.turn == turn and e.kind in kinds
    )
    return "\n".join(lines)


async def sample_again(session: Session, flow: Flow, n: int) -> Sample:
    """Send a copy of the flow, and say what the model did with it."""
    flow = await ask(session, flow.copy())
    if cut_off := cut_off_by_the_cap(flow):
        return cut_off
    return sample_of(answer_of(flow), flow.request.prompt)


def sample_of(response: Response, request: Request) -> Sample:
    """The pick is the response's first call, or the skill or agent that this call opens."""
    if undecided := no_verdict(response):
        return undecided
    if not response.calls:
        return without_call(response)
    targets = reduce(or_, (each.targets for each in registry.run_formats()), CATALOG_TARGETS)
    opened = [targets.target(c.tool, parsed_arguments(c.arguments)) for c in response.calls]
    first = response.calls[0]
    sample = Sample(opened[0] or first.tool, misfit_of(first, request))
    return sample.of(response, opened)
