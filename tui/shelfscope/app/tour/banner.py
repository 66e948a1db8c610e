"""The tour's banner: it takes the steps in order, shows their captions, and goes at the end."""

from collections.abc import Awaitable, Callable
from typing import Any

from rich.text import Text
from textual import work
from textual.geometry import Offset

from shelfscope.app import styled
from shelfscope.app.controllers import Controllers
from shelfscope.app.tour.stage import NotShown, Stage
from shelfscope.app.tour.steps import STEPS
from shelfscope.app.widgets.state_view import StateView

_WELCOME = (
    "The `Catalog` is an agent's skills and tools. `Resident`, above, is the short list of them "
    f"that goes with every request. The tour has {len(STEPS)} steps. Its model is a script, so "
    "nothing is sent or paid."
)
_FAREWELL = (
    "In your own project, run `shelfscope record -- python agent.py`, and then `shelfscope`. "
    "Here, `o` shows what Claude Code and other hosts send, and `?` lists every key."
)
_BUTTON = "app.tour"


class Tour(StateView):
    """The bar above the key hints.

    Presses that come during a step are remembered, up to the farewell. Only a press that comes
    after the farewell is shown closes the banner, so that nobody skips it by accident.
    """

    auto_links = False

    def __init__(
        self, controllers: Controllers, show_pane: Callable[[str, str], Awaitable[Any]]
    ) -> None:
        super().__init__()
        self._stage = Stage(self, controllers, show_pane)
        # The farewell counts as one more step in both of these.
        self.steps_done = 0
        self._steps_wanted = 0
        self.is_stepping = False
        self._lead, self.caption = "Tour:", _WELCOME

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self._redraw, init=False)
        self.app.screen_change_signal.subscribe(self, lambda screen: self._redraw())

    def on_resize(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        self.refresh(layout=True)

    def state_changed(self) -> None:
        """A press may have come before the files were read."""
        self._start_stepping()

    @property
    def _has_said_farewell(self) -> bool:
        return self.steps_done > len(STEPS)

    def render(self) -> Text:
        focused = self.app.focused
        is_typing = focused is not None and focused.check_consume_key("greater_than_sign", ">")
        label = f"{'F5' if is_typing else '>'} {'close' if self._has_said_farewell else 'next'}"
        button = styled.clickable(styled.line((label, "bold reverse")), _BUTTON)
        # Every second piece stood between backticks.
        pieces = ((text, "bold" * (n % 2)) for n, text in enumerate(self.caption.split("`")))
        caption = styled.line((f"{self._lead} ", f"bold {styled.ACCENT}"), *pieces)
        *lines, last = caption.wrap(self.app.console, max(self.size.width, len(label)))
        last.rstrip()
        if last.cell_len + 2 + len(label) > self.size.width:
            lines, last = [*lines, last], Text()
        # The button keeps its corner, so that the pointer can stay where it is.
        return Text("\n").join([*lines, styled.spread(last, button, self.size.width)])

    def take_click_beside_dialog(self, at: Offset) -> None:
        """A dialog gets every click, even one on the button that shows beside it."""
        dialog = self.app.screen
        if not (dialog.is_modal and self.display and self.region.contains_point(at)):
            return
        is_uncovered = dialog.get_widget_at(*at)[0] is dialog
        if is_uncovered and self.screen.get_style_at(*at).meta.get("@click") == _BUTTON:
            self.advance()

    def _say(self, lead: str, caption: str) -> None:
        self._lead, self.caption = lead, caption
        self._redraw()

    def advance(self) -> None:
        """Take the next step, as soon as those that were asked for before it are done."""
        if not self.display:
            self.notify(f"The tour has ended. {_FAREWELL}".replace("`", ""))
        elif self._has_said_farewell:
            self.display = False
        else:
            self._steps_wanted = min(self._steps_wanted + 1, len(STEPS) + 1)
            self._start_stepping()

    def _start_stepping(self) -> None:
        if self.steps_done < self._steps_wanted and self.state.snapshot and not self.is_stepping:
            self.is_stepping = True
            self._take_the_steps()

    @work(exit_on_error=False)
    async def _take_the_steps(self) -> None:
        try:
            while self.steps_done < self._steps_wanted:
                try:
                    await self._take_a_step()
                finally:
                    self.steps_done += 1
        finally:
            self._steps_wanted, self.is_stepping = self.steps_done, False

    async def _take_a_step(self) -> None:
        if self.steps_done == len(STEPS):
            await self._stage.close_dialogs()
            self._say("The end.", _FAREWELL)
            return
        step, number = STEPS[self.steps_done], f"{self.steps_done + 1}/{len(STEPS)}"
        self._say(number, f"{step.activity}…")
        try:
            await self._stage.prepare(step.needs)
            caption = await step.take(self._stage)
        except (NotShown, OSError) as error:
            caption = f"This step did not finish: {error}. The tour can go on without it."
        self._say(number, f"{self._stage.take_note()}{caption}")
