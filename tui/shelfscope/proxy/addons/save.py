"""The Save addon, which writes each finished turn to a recording."""

import re
from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto

from shelfscope.base.log import log
from shelfscope.proxy.finished import exchange_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.session import Addon
from shelfscope.runs.recordings.writer import RecordingWriter


class Skipped(Enum):
    """Why a request is not one to record."""

    NO_UPSTREAM = auto()
    WEBSOCKET = auto()
    NOT_A_TURN = auto()


class Save(Addon):
    """Records every request for a turn that someone was asked to answer.

    `hosts` maps a pattern for a User-Agent to a host's name. `skipped` counts the other requests.
    """

    def __init__(self, writer: RecordingWriter, hosts: Mapping[str, str] | None = None) -> None:
        self.writer = writer
        self.skipped = Counter[Skipped]()
        self._hosts = hosts or {}

    def done(self, flow: Flow) -> None:
        """A failure is counted in `writer.lost` and never raised, so that traffic goes on."""
        if not (flow.request.is_turn and flow.answered_by):
            self.skipped[_why_skipped(flow)] += 1
            return
        flow.host = flow.host or self._host_of(flow.request.header("user-agent"))
        try:
            exchange, response = exchange_of(flow)
            self.writer.add(exchange, flow.request.content, response)
        except ValueError as error:
            self.writer.lost[str(error)] += 1
        except Exception as error:
            log.exception("a request was not recorded")
            self.writer.lost[f"shelfscope failed with {type(error).__name__}"] += 1

    def _host_of(self, user_agent: str) -> str:
        for pattern, host in self._hosts.items():
            if re.search(pattern, user_agent):
                return host
        return ""


def _why_skipped(flow: Flow) -> Skipped:
    if flow.destination is None:
        return Skipped.NO_UPSTREAM
    if flow.request.header("upgrade"):
        return Skipped.WEBSOCKET
    return Skipped.NOT_A_TURN
