"""The Save addon, which writes each finished exchange to a recording."""

import re
from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto

from shelfscope.base.log import log
from shelfscope.proxy.finished import exchange_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.other_requests import Endpoint
from shelfscope.proxy.session import Addon
from shelfscope.runs.recordings.writer import RecordingWriter


class Skipped(Enum):
    """Why a request is not one to record."""

    NO_UPSTREAM = auto()
    WEBSOCKET = auto()
    UNANSWERED = auto()


class Save(Addon):
    """Records every request that someone was asked to answer, whether for a turn or not.

    `hosts` maps a pattern for a User-Agent to a host's name. `turns` counts the requests for a turn
    that came, and `skipped` those of any kind that are not recorded. `unanswered` counts the
    requests for no turn to which we made up a response, because no addon or provider gave one.
    """

    def __init__(self, writer: RecordingWriter, hosts: Mapping[str, str] | None = None) -> None:
        self.writer = writer
        self.turns = 0
        self.unanswered = Counter[Endpoint]()
        self.skipped = Counter[Skipped]()
        self._hosts = hosts or {}

    def done(self, flow: Flow) -> None:
        """A failure is counted in `writer.lost` and never raised, so that traffic goes on."""
        if skipped := _why_skipped(flow):
            self.skipped[skipped] += 1
            return
        if flow.request.is_turn:
            self.turns += 1
        elif not flow.answered_by:
            self.unanswered[Endpoint.of_flow(flow)] += 1
        flow.host = flow.host or host_of(flow.request.header("user-agent"), self._hosts)
        try:
            exchange, response = exchange_of(flow)
            self.writer.add(exchange, flow.request.content, response)
        except ValueError as error:
            self.writer.lost[str(error)] += 1
        except Exception as error:
            log.exception("a request was not recorded")
            self.writer.lost[f"shelfscope failed with {type(error).__name__}"] += 1

    async def settled(self) -> None:
        await self.writer.flushed()


def host_of(user_agent: str, hosts: Mapping[str, str]) -> str:
    """The host that a User-Agent names, if any. `hosts` maps a pattern to a host's name."""
    for pattern, host in hosts.items():
        if re.search(pattern, user_agent):
            return host
    return ""


def _why_skipped(flow: Flow) -> Skipped | None:
    if flow.answered_by:
        return None
    if flow.destination is None:
        return Skipped.NO_UPSTREAM
    if flow.request.header("upgrade"):
        return Skipped.WEBSOCKET
    if flow.request.is_turn or flow.response is None:
        return Skipped.UNANSWERED
    return None
