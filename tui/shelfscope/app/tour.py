"""The demo's tour. Each step acts on a scratch copy of the sample, and says what it did."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from rich.text import Text
from textual import work

from shelfscope.app import styled
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import Select
from shelfscope.app.widgets.state_view import StateView
from shelfscope.mcp.server_state import ServerState

_WELCOME = "shelfscope shows what a model is told. This takes a minute; every key works meanwhile."
_MESSAGE = "tell customers before they notice"
_RULES = "support/prompts/rules.md"
_PAGE = 'pager_page {"message": "down"}'


class Tour(StateView):
    """The bar above the key hints. Each step is a method that returns its caption."""

    auto_links = False

    def __init__(
        self, controllers: Controllers, show_pane: Callable[[str, str], Awaitable[Any]]
    ) -> None:
        super().__init__()
        self._workspace, self._hosts, self._servers = controllers
        self._show_pane = show_pane
        self.steps_done, self._is_stepping = 0, False
        self._set_caption("Tour:", _WELCOME, has_next=True)

    def render(self) -> Text:
        return self._caption

    def _set_caption(self, number: str, text: str, has_next: bool) -> None:
        button = styled.clickable(styled.line(("> next", "bold reverse")), "app.tour")
        self._caption = styled.line((f"{number} ", "bold"), text, " ", button if has_next else "")
        self.refresh(layout=True)

    def advance(self) -> None:
        if not self._is_stepping and self.state.snapshot:
            self._is_stepping = True
            self._take_a_step()

    @work(exit_on_error=False)
    async def _take_a_step(self) -> None:
        steps: list[Callable[[], Awaitable[str]]] = [
            self._raise_the_ceiling, self._edit_a_skill, self._search, self._connect, self._page,
            self._retry, self._show_a_run, self._show_a_prompt, self._show_a_bad_turn,
            self._fix_the_rule, self._try_a_message, self._fix_and_try_again, self._show_a_host,
        ]  # fmt: skip
        try:
            if self.steps_done < len(steps):
                caption = await steps[self.steps_done]()
                self.steps_done += 1
                number = f"{self.steps_done}/{len(steps)}"
                self._set_caption(number, caption, self.steps_done < len(steps))
        finally:
            self._is_stepping = False

    async def _until(self, condition: Callable[[], object]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(25):
                while not condition():
                    await asyncio.sleep(0.03)

    async def _show_in_catalog(self, pane: str, view: str = "") -> Any:
        if self.state.host:
            self._hosts.set_host(None)
        shown = await self._show_pane(pane, view)
        if hasattr(shown, "action_leave"):
            # So that `>` is not typed into its input.
            shown.action_leave()
        return shown

    async def _set_ceiling(self, ceiling: int | None) -> None:
        self._workspace.set_options(self.state.options._replace(ceiling=ceiling))
        await self._until(
            lambda: self.state.snapshot and self.state.snapshot.options.ceiling == ceiling
        )

    async def _raise_the_ceiling(self) -> str:
        await self._show_in_catalog("resident", "text")
        await self._set_ceiling(1408)
        self.post_message(Select("skill postmortem"))
        return (
            "Eight skills had no room. The list's size limit is its ceiling: "
            "with a higher one (+), seven appear."
        )

    async def _edit_a_skill(self) -> str:
        await self._set_ceiling(None)
        file = Path(self.state.paths[0], "skills/api-review/SKILL.md")
        file.write_bytes(
            file.read_bytes().replace(b"for breaks", b"for anything that breaks old clients")
        )
        await self._show_in_catalog("resident", "diff")
        return (
            "api-review was just saved with a longer description. "
            "The diff (d) shows which skill lost its hint."
        )

    async def _search(self) -> str:
        (await self._show_in_catalog("describe")).input.value = "undo a bad deploy"
        return (
            "The model must search for anything that is not in the prompt. "
            "Describe (3) shows each hit's score."
        )

    async def _connect(self) -> str:
        await self._show_in_catalog("console")
        if self.state.snapshot and "pager" in self.state.snapshot.plan.servers:
            self._servers.confirm_connect(self.state.snapshot.plan.servers["pager"])
        return (
            "Nothing starts until you agree. y starts the sample's pager, a real MCP server. Then"
        )

    async def _page(self) -> str:
        def is_settled() -> bool:
            snapshot, server = self.state.snapshot, self._servers.connections.servers.get("pager")
            return (
                not server
                or server.state is ServerState.FAILED
                or bool(snapshot and snapshot.view.tool("pager_page"))
            )

        self._set_caption("…", "Waiting for the pager.", has_next=False)
        await self._until(is_settled)
        console = await self._show_in_catalog("console")
        self.app.clear_notifications()
        console.prompt.put(_PAGE)
        console.on_call_input_sent()
        return "y sends a page. First a key for this call is claimed: written to disk. Then"

    async def _retry(self) -> str:
        console = await self._show_in_catalog("console")
        await self._until(lambda: not console.check_action("cancel", ()))
        self.app.clear_notifications()
        if not (console.history and console.history[-1].attempt.key):
            return "No page was sent, so no key is taken. After any call, ctrl+r shows a retry."
        console.action_replay()
        return (
            "A retry (ctrl+r) finds that key taken: it gets the first "
            "answer, and nobody is paged twice."
        )

    async def _show_a_run(self) -> str:
        runs = await self._show_in_catalog("runs")
        await self._until(lambda: runs.show_run(lambda run: run.about.startswith("Triage")))
        return (
            "Runs (5) has a small agent's run, against a scripted model. "
            "The verdict (g) says where the money went."
        )

    async def _show_a_prompt(self) -> str:
        runs = await self._show_in_catalog("runs")
        await self._until(lambda: runs.show_run(lambda run: run.about.startswith("Triage")))
        await self._until(lambda: runs.run_view.found.breaks)
        runs.run_view.action_next_view(1)
        runs.run_view.panel.go_to(min(runs.found.breaks, default=0))
        return "The cache broke here. Prompt (v) traces each line to its file: it was the clock."

    async def _open_the_bad_turn(self) -> Any:
        runs = await self._show_in_catalog("runs")
        await self._until(lambda: runs.show_run(lambda run: run.file.endswith("support.jsonl")))
        await self._until(lambda: runs.run_view.found.run)
        runs.run_view.action_next_view(1)
        runs.run_view.panel.go_to(1)
        await self._until(
            lambda: runs.run_view.panel.prompt.find(lambda row: "is damaged" in row.text)
        )
        return runs

    async def _show_a_bad_turn(self) -> str:
        await self._open_the_bad_turn()
        return (
            "Here an agent cancelled the order for a broken mug. e edits the rule that told it to."
        )

    async def _fix_the_rule(self) -> str:
        runs = await self._open_the_bad_turn()
        file = Path(self.state.paths[0], _RULES)
        file.write_bytes(file.read_bytes().replace(b"close it out", b"send a replacement"))
        runs.run_view.action_try_edits()
        return "The rule was just saved. T tries the turn with the edit, and F reruns the agent."

    async def _try_a_message(self) -> str:
        console = await self._show_in_catalog("console")
        console.prompt.put(_MESSAGE)
        console.on_call_input_sent()
        return "A message goes to a model five times. It never picks changelog: the words differ."

    async def _fix_and_try_again(self) -> str:
        console = await self._show_in_catalog("console")
        await self._until(lambda: not console.check_action("cancel", ()))
        file, before = Path(self.state.paths[0], "skills/changelog/SKILL.md"), self.state.snapshot
        file.write_bytes(
            file.read_bytes().replace(b"Add an entry", b"Tell customers: add an entry", 1)
        )
        await self._until(
            lambda: self.state.snapshot is not before and self._lists("Tell customers")
        )
        console.action_try_again()
        return (
            "changelog was just saved with those words. ctrl+y tries again, and shows the change."
        )

    def _lists(self, text: str) -> bool:
        return bool(self.state.snapshot and text in self.state.snapshot.view.render())

    async def _show_a_host(self) -> str:
        await self._show_pane("resident", "text")
        self._hosts.set_host("claude-code")
        return (
            "o shows a host, such as Claude Code: what your files add, and what you could cut. "
            "? lists every key."
        )
