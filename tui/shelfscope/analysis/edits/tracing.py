"""Traces a request in today's files, whether a host or any other agent sent it."""

from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.hosts.reading import read_request
from shelfscope.prompts.blame.framing import blame, with_lines
from shelfscope.prompts.context import Evidence, Part
from shelfscope.prompts.request import Request
from shelfscope.sources.entries import PartKind


def trace_request(request: Request, host: str, host_env: HostEnvironment) -> tuple[Part, ...]:
    """The request's parts. `host` is a host's name, or anything else for any other agent."""
    if host not in registry.names():
        return blame(request, host_env.folder)[0]
    prediction = predict(host, host_env._replace(model=request.model or None))
    return with_lines(
        read_request(host, request, prediction, Evidence.RECORDED, folder=host_env.folder).parts
    )


def is_editable(part: Part, host: str) -> bool:
    """Whether the part's text is in its file. A host's settings only name a server or a hook."""
    is_in_settings = part.kind in (PartKind.TOOL, PartKind.HOOK) or part.owner.startswith("server ")
    return not (host in registry.names() and is_in_settings)
