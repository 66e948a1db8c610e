"""The addons of a marked test: one keeps its traffic, and one answers from its recording."""

import threading
from dataclasses import replace

from shelfscope.base.jsontext import Record
from shelfscope.catalog.values import ToolCall
from shelfscope.prompts.wire.values import loaded
from shelfscope.proxy.addons.replay import Replay
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow, without_headers
from shelfscope.proxy.session import Addon
from shelfscope.pytest_plugin.machine_paths import MachinePaths
from shelfscope.runs.model import Answerer

_LONGEST_WAIT_SECONDS = 5


class Traffic(Addon):
    """What the `shelfscope` fixture gives: the test's requests, in the order that they came."""

    def __init__(self) -> None:
        self._flows: list[Flow] = []
        self._changed = threading.Condition()

    @property
    def requests(self) -> list[Record]:
        """The body of each request for a turn."""
        return [flow.request.json for flow in list(self._flows) if flow.request.is_turn]

    @property
    def calls(self) -> list[ToolCall]:
        """The tool calls that the model has made."""
        turns = [flow for flow in self.finished() if flow.request.is_turn]
        return [
            ToolCall(call.call_id, call.tool, _arguments(call.arguments))
            for flow in turns
            for call in answer_of(flow).calls
        ]

    def finished(self) -> list[Flow]:
        """The flows that someone was asked to answer, and that have ended.

        A client may stop reading at a stream's last event, just before the stream ends, so this
        waits a little for the flows that have a response.
        """

        def is_quiet() -> bool:
            return all(flow.duration_ms is not None for flow in self._flows if flow.response)

        with self._changed:
            self._changed.wait_for(is_quiet, _LONGEST_WAIT_SECONDS)
            return [f for f in self._flows if f.answered_by and f.duration_ms is not None]

    async def request(self, flow: Flow) -> None:
        with self._changed:
            self._flows.append(flow)

    def done(self, flow: Flow) -> None:
        with self._changed:
            self._changed.notify_all()


def _arguments(written: str) -> object:
    """A call's arguments as a value. They stay text if the model wrote no valid JSON."""
    value = loaded(written or "{}")
    return written if value is None else value


class PortableReplay(Addon):
    """A Replay of a recording that has names in place of this machine's folders.

    A request that it does not answer goes on as it came.
    """

    def __init__(self, replay: Replay, paths: MachinePaths) -> None:
        self._replay = replay
        self._paths = paths

    async def request(self, flow: Flow) -> None:
        portable = flow.copy()
        try:
            body = self._paths.portable_request(flow.request.content)
        except ValueError:
            # The Replay says why a body cannot be read.
            pass
        else:
            headers = without_headers(flow.request.headers, ("content-encoding",))
            portable.request = replace(flow.request, headers=headers, body=body)
        await self._replay.request(portable)
        if response := portable.response:
            response.body = bytearray(self._paths.local_response(bytes(response.body)))
            # The SDKs obey this. A recorded error would only come again, after a wait.
            response.headers += (("x-should-retry", "false"),)
            flow.answer(response, Answerer.REPLAY)
