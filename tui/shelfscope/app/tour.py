"""The demo's tour. Each step does what its words say, on the demo's scratch copy of the sample."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from shelfscope.app.bindings import bind
from shelfscope.app.main import Shelfscope
from shelfscope.app.screens.servers import offer_server
from shelfscope.app.tour_line import tour_line
from shelfscope.mcp.server_state import ServerState

_PAGE = 'pager_page {"message": "down"}'


class Tour(Static):
    """The words of the present step."""

    auto_links = False

    def tell(self, number: str, words: str, more: bool) -> None:
        self.update(tour_line(number, words, more))


class Demo(Shelfscope):
    """The app, with the tour above its key hints."""

    BINDINGS = [
        bind("greater_than_sign", "tour", "Take the tour's next step"),
        Binding("f5", "tour", show=False, priority=True),
    ]
    _steps_done = 0
    _is_stepping = False

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield Tour(tour_line())

    def action_tour(self) -> None:
        if not self._is_stepping and not self.screen.is_modal and self.state.snapshot:
            self._is_stepping = True
            self._take_a_step()

    @work(exit_on_error=False)
    async def _take_a_step(self) -> None:
        steps: list[Callable[[], Awaitable[str]]] = [
            self._raise_the_ceiling, self._edit_a_skill, self._search, self._connect, self._page,
            self._retry, self._show_a_run, self._show_a_host,
        ]  # fmt: skip
        try:
            if self._steps_done < len(steps):
                words = await steps[self._steps_done]()
                self._steps_done += 1
                number = f"{self._steps_done}/{len(steps)}"
                self.query_one(Tour).tell(number, words, self._steps_done < len(steps))
        finally:
            self._is_stepping = False

    async def _until(self, holds: Callable[[], object]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(25):
                while not holds():
                    await asyncio.sleep(0.03)

    async def _in_the_catalog(self, pane: str, view: str = "") -> Any:
        if self.state.host:
            await self.set_host(None)
        shown = await self.show_pane(pane, view)
        if hasattr(shown, "action_leave"):
            # So that `>` is not typed into its input.
            shown.action_leave()
        return shown

    async def _set_ceiling(self, ceiling: int | None) -> None:
        self.set_options(self.state.options._replace(ceiling=ceiling))
        await self._until(
            lambda: self.state.snapshot and self.state.snapshot.options.ceiling == ceiling
        )

    async def _raise_the_ceiling(self) -> str:
        await self._in_the_catalog("resident", "text")
        await self._set_ceiling(1408)
        self.list.select("skill postmortem")
        return (
            "Eight skills had no room, and were only counted. With "
            "a higher ceiling (+), seven of them appear."
        )

    async def _edit_a_skill(self) -> str:
        await self._set_ceiling(None)
        file = Path(self.state.paths[0], "skills/api-review/SKILL.md")
        file.write_bytes(
            file.read_bytes().replace(b"for breaks", b"for anything that breaks old clients")
        )
        await self._in_the_catalog("resident", "diff")
        return (
            "api-review was just saved with a longer description. "
            "The diff (d) shows who paid for it."
        )

    async def _search(self) -> str:
        (await self._in_the_catalog("describe")).input.value = "undo a bad deploy"
        return (
            "What is not in the prompt, the model must search for. "
            "Describe (3) shows each hit's score."
        )

    async def _connect(self) -> str:
        await self._in_the_catalog("console")
        if self.state.snapshot and "pager" in self.state.snapshot.plan.servers:
            offer_server(self, self.state.snapshot.plan.servers["pager"])
        return (
            "Nothing starts until you agree. y starts the sample's pager, a real MCP server. Then"
        )

    async def _page(self) -> str:
        def is_settled() -> bool:
            snapshot, server = self.state.snapshot, self.connections.servers.get("pager")
            return (
                not server
                or server.state is ServerState.FAILED
                or bool(snapshot and snapshot.view.tool("pager_page"))
            )

        self.query_one(Tour).tell("…", "Waiting for the pager.", more=False)
        await self._until(is_settled)
        console = await self._in_the_catalog("console")
        self.clear_notifications()
        console.prompt.put(_PAGE)
        console.on_call_input_sent()
        return "y sends a page. Its key is claimed and written to disk before it runs. Then"

    async def _retry(self) -> str:
        console = await self._in_the_catalog("console")
        await self._until(lambda: not console.check_action("cancel", ()))
        self.clear_notifications()
        if not (console.history and console.history[-1].attempt.key):
            return "No page was sent, so no key is taken. After any call, ctrl+r shows a retry."
        console.action_replay()
        return (
            "A retry (ctrl+r) finds that key taken: it gets the first "
            "answer, and nobody is paged twice."
        )

    async def _show_a_run(self) -> str:
        await self._in_the_catalog("runs")
        return "Runs (5) shows each run step by step, yours and the hosts'. n goes to a problem."

    async def _show_a_host(self) -> str:
        await self.show_pane("resident", "text")
        await self.set_host("claude-code")
        return (
            "o shows a real host's prompt, from its files; a asks "
            "the host itself. ? lists every key."
        )
