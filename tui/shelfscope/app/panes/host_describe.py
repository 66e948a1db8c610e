"""The Describe pane under a host: its own tool search, which takes a start of the host."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from typing import cast

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from shelfscope.app import styled
from shelfscope.app.host_app import HostApp
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row
from shelfscope.app.widgets.inputs import LineInput
from shelfscope.app.widgets.page import Page
from shelfscope.core.errors import AxError
from shelfscope.hosts import registry
from shelfscope.live.host import HostBuilt
from shelfscope.sources.snapshot import Snapshot


class HostDescribePane(Pane):
    """Enter asks. An answer is shown only while the files are those that it was given for."""

    BINDINGS = [Binding("escape", "leave", "back")]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.input, self.page = LineInput(placeholder="a few words, as the model would ask"), Page()
        self._asked: tuple[HostBuilt | None, str] = None, ""
        self._answer: Sequence[str] | AxError | None = None

    def compose(self) -> ComposeResult:
        self.input.border_title = "the host's own search"
        yield from (self.input, self.page)

    def action_leave(self) -> None:
        self.page.focus()

    def draw(self, snapshot: Snapshot) -> None:
        self.page.show(self._rows())

    def _rows(self) -> Iterator[Row | Text]:
        host, answer = registry.host(self.state.host or registry.names()[0]), self._answer
        if not host.search_tool:
            yield styled.line(f"{host.title} has no tool search: it sends every tool in full.")
        elif self._asked[0] is None or self._asked[0] is not self.state.built.host:
            yield styled.line(
                f"Enter starts {host.title} against a stand-in, and calls its {host.search_tool}."
            )
        elif answer is None:
            yield styled.muted(f"asking {host.title}…")
        elif isinstance(answer, AxError):
            yield styled.line(
                (f"Cannot {answer.action}: {answer.subject}. ", "yellow"), answer.recovery
            )
        else:
            yield styled.heading(
                f"{host.title} hands back",
                f"for {self._asked[1]!r}, best first" if answer else "nothing",
            )
            yield from (
                Row(styled.line(name), lead=styled.muted(f"{n}  "))
                for n, name in enumerate(answer, 1)
            )

    def on_input_submitted(self) -> None:
        host = self.state.built.host
        if host and self.input.value.strip() and registry.host(host.context.host).search_tool:
            self._search_the_host(host, self.input.value)

    @work(exclusive=True, exit_on_error=False)
    async def _search_the_host(self, host: HostBuilt, asked: str) -> None:
        from shelfscope.hosts.capture import search

        if (
            not await cast(HostApp, self.app).has_agreed_to(host)
            or self.state.built.host is not host
        ):
            return
        self._asked, self._answer, stop = (host, asked), None, threading.Event()
        self.redraw()
        try:
            host_env = host.host_env.afresh()
            self._answer = await asyncio.to_thread(
                search, host.context.host, host_env, asked, stop=stop
            )
        except AxError as error:
            self._answer = error
        finally:
            stop.set()
        self.redraw()

    def exact_text(self, snapshot: Snapshot) -> str:
        return "" if isinstance(self._answer, AxError) else "\n".join(self._answer or ())
