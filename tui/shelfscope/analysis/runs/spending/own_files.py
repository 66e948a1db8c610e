"""The share of a run's standing prompt that comes from the user's own files."""

import contextlib
from typing import NamedTuple

from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.base.errors import AxError
from shelfscope.base.findings import shown
from shelfscope.base.text import size
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.bill import bill
from shelfscope.prompts.context import Context, Part
from shelfscope.runs.model import Run
from shelfscope.sources.entries import PartKind
from shelfscope.sources.file_cache import FileCache


class OwnShare(NamedTuple):
    """A file, or a group such as "3 project skills", and its tokens in each request."""

    title: str
    tokens: int


def first_prompt(run: Run, folder: str) -> Context | None:
    """The first turn's prompt with its sources, if a host sent it or the recording has them."""
    if not (run.turns and folder):
        return None
    is_host = (run.host or run.source) in registry.names()
    if not is_host and run.sources_at(run.turns[0]) is None:
        return None
    # A damaged request must not cost the whole verdict. Opening its turn reports it.
    with contextlib.suppress(AxError):
        for recorded in filter(None, run.requests(run.turns[:1])):
            contexts = TurnContexts(run, HostEnvironment(folder, FileCache()))
            return contexts.traced(0, recorded.request)
    return None


def _is_put_in_by_host(part: Part, prompt: Context) -> bool:
    """Whether it is a host's context, such as CLAUDE.md, inside a message from the user."""
    return not prompt.is_any_agent and part.role == "user" and part.kind is not PartKind.MESSAGE


def bytes_put_in_by_host(prompt: Context) -> int:
    """How much of the first messages belongs to the standing prompt."""
    return sum(size(part.text) for part in prompt.parts if _is_put_in_by_host(part, prompt))


def _is_own(part: Part, prompt: Context) -> bool:
    is_standing = part.role in ("", "system") or _is_put_in_by_host(part, prompt)
    return is_standing and part.is_users_own


def own_shares(prompt: Context) -> list[OwnShare]:
    """The lines of the prompt's bill that are for the user's own files, the largest first."""
    own = prompt._replace(parts=tuple(part for part in prompt.parts if _is_own(part, prompt)))
    return [
        OwnShare(shown(charge.file, prompt.folder) if charge.file else charge.title, charge.tokens)
        for charge in bill(own)
        if charge.tokens
    ]
