"""The three views of the selected turn, with their tabs and their search."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.app import styled
from shelfscope.app.panes.runs.context_chart import Legend
from shelfscope.app.panes.runs.prompt_view import PromptView, TurnPrompt
from shelfscope.app.panes.runs.timeline import Timeline
from shelfscope.app.panes.runs.turn_views import Mark, change_rows, turn_prompt
from shelfscope.app.rows import Row
from shelfscope.app.widgets.inputs import LineInput
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.widgets.state_view import StateView
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.live.runs import RunsState
from shelfscope.prompts.blame.candidates import forget_searches
from shelfscope.prompts.edits.applying import Edit
from shelfscope.runs.model import Run

VIEWS = ("Timeline", "Prompt", "Changes")


class TurnPanel(StateView):
    """One of `timeline`, `prompt` and `page` is shown. `page` is the Changes view."""

    @dataclass
    class Moved(Message):
        """Another turn is selected."""

    def __init__(self, host_env: Callable[[], HostEnvironment]) -> None:
        super().__init__()
        self.view, self.turn, self.found = VIEWS[0], 0, RunsState()
        self.mark: Mark | None = None
        self.timeline, self.prompt = Timeline(), PromptView()
        self.page, self.step, self._tabs = Page(), Page("step"), Static(id="view-tabs")
        self.search = LineInput(placeholder="words, or tool:NAME", compact=True)
        self._host_env, self._tabs.auto_links = host_env, False
        # What the Prompt or the Changes view was last worked out for.
        self._worked_out: object = None
        self._is_working = False
        self._legend = Legend()
        self._contexts: TurnContexts | None = None
        # The user's edits to the sources of one turn, with that run's identity and the turn.
        self._edits: tuple[object, int, Sequence[Edit]] = None, 0, ()

    def compose(self) -> ComposeResult:
        self.search.display = self.prompt.display = self.page.display = False
        yield from (self._tabs, self.search, self.timeline, self.prompt, self.page, self.step)

    @property
    def current(self) -> Widget:
        if self.view == "Changes":
            return self.page
        return self.timeline if self.view == "Timeline" else self.prompt

    @property
    def step_query(self) -> str:
        return self.search.value.strip() if self.view == "Timeline" else ""

    def take(self, found: RunsState) -> None:
        was, self.found = self.found.run, found
        self.timeline.take(found)
        if (was and was.identity) != (found.run and found.run.identity):
            self.turn, self._worked_out = 0, None
            self.prompt.forget_folds()
        if found.run is None:
            self.page.show(())
            self.prompt.take(TurnPrompt(), "")
        if self.view == "Timeline":
            self.follow_timeline()
        else:
            self._update()

    def set_view(self, view: str) -> None:
        self.view = view
        if view == "Timeline" and self.timeline.turn != self.turn:
            self.timeline.go_to_turn(self.turn)
        self._update()

    def set_mark(self, mark: Mark | None) -> None:
        self.mark = mark
        self._update()

    def set_edits(self, run: Run, turn: int, edits: Sequence[Edit]) -> None:
        """Count these beside the tabs. A line that was only added shows nowhere else."""
        self._edits = run.identity, turn, edits
        self._tabs.update(self._tabs_line(), layout=False)

    def _edits_hint(self) -> str:
        identity, turn, edits = self._edits
        run = self.found.run
        if not (edits and run and (run.identity, self.turn) == (identity, turn)):
            return ""
        verb = "T tries" if any(edit.applied for edit in edits) else "F forks with"
        return f"{count(len(edits), 'edit')}: {verb} {'it' if len(edits) == 1 else 'them'}"

    def go_to(self, turn: int, call: int | None = None) -> None:
        self.turn = self._within_run(turn)
        self.timeline.go_to_turn(self.turn, call)
        self._update()

    def _within_run(self, turn: int) -> int:
        return max(min(turn, len(self.found.run.turns) - 1), 0) if self.found.run else 0

    def follow_timeline(self) -> None:
        if self.timeline.turn is not None:
            self.turn = self._within_run(self.timeline.turn)
        self._update()

    def fold_all(self) -> None:
        if self.view == "Prompt":
            self.prompt.toggle_all()
        elif self.found.run:
            self.timeline.folded = set(
                () if self.timeline.folded else range(len(self.found.run.turns))
            )
            self.timeline.take(self.found)
            self.timeline.go_to_turn(self.turn)

    def start_search(self) -> None:
        self.search.display = True
        self.screen.set_focus(self.search)

    def clear_search(self) -> None:
        self.search.value, self.search.display = "", False

    def on_input_changed(self) -> None:
        self.prompt.take(self.prompt.prompt, self.search.value.strip())
        self._update()

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self.current)

    def on_picker_moved(self, event: Picker.Moved) -> None:
        if event.picker is self.timeline:
            self.follow_timeline()
            self.step.scroll_home(animate=False)

    def on_picker_picked(self, event: Picker.Picked) -> None:
        if event.picker is self.prompt:
            self.prompt.toggle()

    def on_resize(self) -> None:
        self._update()

    def after_edit(self) -> None:
        """The sources of the prompt's lines may have moved."""
        forget_searches()
        self._worked_out = self._contexts = None
        self._update()

    def _update(self) -> None:
        had_focus = any(view.has_focus for view in (self.timeline, self.prompt, self.page))
        for view in (self.timeline, self.prompt, self.page):
            view.display = view is self.current
        if had_focus:
            self.screen.set_focus(self.current)
        self.step.display = self.timeline.display and not self.app.has_class("short")
        if self.step.display:
            step = self.timeline.current
            self.step.show(self.timeline.detail_rows(step) if step else ())
        self._tabs.update(self._tabs_line(), layout=False)
        self.post_message(self.Moved())
        if self.view != "Timeline" and not self._is_working:
            self._is_working = True
            self._work_out_the_view()

    def _tabs_line(self) -> Text:
        tabs = (
            styled.clickable(styled.option(name, name == self.view), f"app.run_view({n})")
            for n, name in enumerate(VIEWS)
        )
        left = styled.line(*tabs, (f"  turn {self.turn}" if self.found.run else "", "bold"))
        if self.view == "Prompt" and self.prompt.only_own:
            left += styled.line(("  only your files", styled.ACCENT))
        if self.mark:
            left += styled.line((f"  marked {self.mark}", "yellow"))
        elif self.view == "Prompt" and (hint := self._edits_hint()):
            left += styled.line((f"  {hint}", styled.WORDS["edited"]))
        elif self.view == "Timeline" and self.timeline.summary:
            left += styled.muted(f"  {self.timeline.summary}")
        width = self.size.width - 3
        right = Text()
        # On a short screen, the chart gives way to the other two views.
        if self.found.report and (self.view == "Timeline" or not self.app.has_class("short")):
            right = self._legend.at(self.found.report, self.turn, width - left.cell_len - 1)
        return styled.spread(left, right, width)

    @work(group="turn-view", exit_on_error=False)
    async def _work_out_the_view(self) -> None:
        """One at a time, and then again if the selection has moved on meanwhile."""
        try:
            while (run := self.found.run) and self.view != "Timeline":
                turn, mark, broken = self.turn, self.mark, self.found.breaks.get(self.turn)
                query = self.search.value.strip().lower() if self.view == "Changes" else ""
                wanted = run.identity, turn, self.view, mark, broken, query
                if wanted == self._worked_out:
                    return
                self._worked_out = wanted
                if self.view == "Prompt":
                    if self._contexts is None or self._contexts.run is not run:
                        self._contexts = TurnContexts(run, self._host_env())
                    prompt = await asyncio.to_thread(turn_prompt, run, turn, self._contexts)
                    self.prompt.take(prompt, self.search.value.strip())
                else:
                    rows = change_rows(run, turn, mark, broken, self._host_env())
                    found: list[Row | Text | None] = await asyncio.to_thread(list, rows)
                    self.page.show(row for row in found if _matches(row, query))
                    self.page.scroll_home(animate=False)
        finally:
            self._is_working = False


def _matches(row: Row | Text | None, query: str) -> bool:
    """A heading is always kept."""
    return not isinstance(row, Row) or query in row.text.plain.lower()
