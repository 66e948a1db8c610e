"""What the tour's steps act on: the app, and the sample's files, as the user has left them."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from shelfscope.app.controllers import Controllers
from shelfscope.app.state import State
from shelfscope.app.widgets.state_view import StateView
from shelfscope.sources.file_names import CONFIG_FILE
from shelfscope.sources.snapshot import Snapshot

SKILL = "skills/api-review/SKILL.md"
PAGER = "servers/pager.py"
RECORDING = "runs/support.jsonl"
RULES = "support/prompts/rules.md"
_PATIENCE_SECONDS = 25
_POLL_SECONDS = 0.03

_Found = TypeVar("_Found")


class NotShown(Exception):
    """A step cannot show what it is about. The message says why."""


class Stage:
    """The user may do anything between two steps, so each step starts by setting this up again."""

    def __init__(
        self,
        banner: StateView,
        controllers: Controllers,
        show_pane: Callable[[str, str], Awaitable[Any]],
    ) -> None:
        self.banner = banner
        self.controllers = controllers
        self._show_pane = show_pane
        self._start = controllers.hosts.start
        self._root = Path(self._start.paths[0])
        self.originals = {
            name: self.read(name) for name in (CONFIG_FILE, SKILL, PAGER, RECORDING, RULES)
        }
        self._put_back: list[str] = []

    @property
    def state(self) -> State:
        return self.banner.state

    @property
    def snapshot(self) -> Snapshot:
        """No step starts before the files have been read."""
        assert self.state.snapshot
        return self.state.snapshot

    # Files.

    def read(self, name: str) -> bytes:
        """One of the sample's files. It is empty if the user has removed it."""
        with contextlib.suppress(OSError):
            return (self._root / name).read_bytes()
        return b""

    def save(self, name: str, content: bytes) -> None:
        """Replace the file in one move, so that the app never reads half of it."""
        file = self._root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.tmp")
        draft.write_bytes(content)
        draft.replace(file)

    def put_back(self, name: str) -> bool:
        """Undo the user's changes to this file, and say whether there were any."""
        if self.read(name) == self.originals[name]:
            return False
        self.save(name, self.originals[name])
        self._put_back.append(Path(name).name)
        return True

    def take_note(self) -> str:
        """The words that own up to the files put back since the last call, if there are any."""
        names, self._put_back = self._put_back, []
        return f"(Your changes to {' and '.join(names)} were undone.) " if names else ""

    # The app.

    async def until(self, find: Callable[[], _Found | None], awaited: str) -> _Found:
        """Wait until `find` gives something. `awaited` names it, in case that never happens."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not (found := find()):
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise NotShown(f"it waited too long for {awaited}") from None
        return found

    async def close_dialogs(self) -> None:
        """Each is answered as Esc would answer it."""
        app = self.banner.app
        while app.screen.is_modal:
            await app.screen.dismiss(None)

    async def prepare(self, needs: Sequence[str]) -> None:
        """Go back to the Catalog as the demo opened it, with these files as the sample has them."""
        await self.close_dialogs()
        self.banner.app.clear_notifications()
        workspace, before = self.controllers.workspace, self.state.built
        if self.state.host:
            self.controllers.hosts.set_host(None)
        if self.state.options != self._start.options:
            workspace.set_options(self._start.options)
        if before.held:
            workspace.live.hold(False)
        wanted = [CONFIG_FILE] * bool(before.broken) + list(needs)
        if CONFIG_FILE in [name for name in wanted if self.put_back(name)]:
            await self.until(
                lambda: self.state.built is not before and not self.state.built.broken, CONFIG_FILE
            )

    async def show(self, pane: str, view: str = "") -> Any:
        """Bring a pane into view, and return it."""
        await self.close_dialogs()
        if self.state.host:
            self.controllers.hosts.set_host(None)
        shown = await self._show_pane(pane, view)
        if hasattr(shown, "action_leave"):
            # Leave its input at once, so that no `>` is typed into it.
            shown.screen.set_focus(shown.page)
        return shown
