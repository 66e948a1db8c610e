"""The RunBrowser: the first level of the Runs pane."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Input
from textual.worker import Worker

from shelfscope.analysis.listing.groups import GROUPINGS, group_runs
from shelfscope.app import styled
from shelfscope.app.bindings import ExplainsKeys
from shelfscope.app.panes.runs.browser.group_table import GroupTable
from shelfscope.app.panes.runs.browser.hit_table import HitTable
from shelfscope.app.panes.runs.browser.keys import BROWSER_KEYS, GROUPING_HELP
from shelfscope.app.panes.runs.browser.lines import (
    Headings,
    QueryInput,
    TextLine,
    status_text,
    trail_text,
)
from shelfscope.app.panes.runs.browser.listing import Identity
from shelfscope.app.panes.runs.browser.run_table import RunTable
from shelfscope.app.panes.runs.browser.search import Search
from shelfscope.app.panes.runs.browser.table import Table
from shelfscope.app.screens.choice import Choice
from shelfscope.app.widgets.picker import Picker
from shelfscope.app.workers import report_failure, run_in_thread
from shelfscope.live.runs import RunsState
from shelfscope.runs.library import RunLibrary, Scope
from shelfscope.runs.summary import Summary

_SEARCH = "search of all runs"
_SHOW_HITS_EVERY = 0.1


class RunBrowser(ExplainsKeys, Vertical):
    """All runs in a table. `open_library` makes a library for its own thread to read runs with.

    It has four tables, of which one is in view: the runs, their groups, the runs of one group, and
    the hits of a search. Each has its own filter, order and cursor, which Esc returns to.
    """

    BINDINGS = BROWSER_KEYS
    KEYS_WORK = "in the table of runs"

    @dataclass
    class Opened(Message):
        """The user chose a run. For a hit of a search, `turn` and `call` say where it is."""

        identity: Identity
        turn: int | None = None
        call: int | None = None

    @dataclass
    class Widened(Message):
        """The user asked for the runs of all folders, or for those of this one again."""

    def __init__(self, open_library: Callable[[], RunLibrary]) -> None:
        super().__init__()
        self._open_library = open_library
        self._found = RunsState()
        self.runs = RunTable("run-table")
        self.groups = GroupTable()
        self.members = RunTable("member-table")
        self.hits = HitTable()
        self.filter = QueryInput("filter", self.take_focus)
        self.search = QueryInput("text in any run, then Enter", self._submit_search)
        # The tables that lead to the one in view, which is the last.
        self._path: list[Table[Any]] = [self.runs]
        self._open_group = ""
        self._is_adding_up = False
        self._are_groups_stale = False
        self._is_search_stale = False
        self._prompt = TextLine(self._prompt_text, "browser-prompt")
        self._status = TextLine(self._status_text, "browser-status")
        self._trail = TextLine(self._trail_text, "browser-trail")
        self._headings = Headings(lambda: self.table)
        self._detail = TextLine(self._detail_text, "browser-detail")

    def compose(self) -> ComposeResult:
        for hidden in (self.search, self._trail, self.groups, self.members, self.hits):
            hidden.display = False
        yield Horizontal(self._prompt, self.filter, self.search, self._status, id="browser-top")
        yield from (self._trail, self._headings, self.runs, self.groups, self.members, self.hits)
        yield self._detail

    @property
    def table(self) -> Table[Any]:
        """The table in view."""
        return self._path[-1]

    @property
    def current(self) -> Summary | None:
        """The run under the cursor."""
        row = None if self.table is self.groups else self.table.current
        return row.run if row else None

    def take(self, found: RunsState) -> None:
        """Show the runs that are known now."""
        was, self._found = self._found, found
        self.set_class(found.scope is not None and not (found.runs or found.progress), "empty")
        if found.rows is not was.rows or found.progress != was.progress:
            # While runs are first read, the cursor waits at the top for the newest.
            stays_on_top = bool(was.progress) and self.runs.cursor == 0
            self.runs.take(found)
            self.runs.fill()
            if stays_on_top:
                self.runs.go_to_top()
            self._add_up()
        self._is_search_stale |= found.scope != was.scope or bool(was.progress)
        if self.table is self.hits and self._is_search_stale and not found.progress:
            self._start_search(self.hits.text)
        self._draw_lines()

    def take_focus(self) -> None:
        self.search.display = False
        self.filter.display = True
        self.screen.set_focus(self.table)
        self._draw_lines()

    def select(self, identity: Identity) -> None:
        """Put the cursor on this run, or on the row that it is folded into."""
        if isinstance(self.table, RunTable):
            self.table.select(identity)
            self._draw_lines()

    def _go(self, *path: Table[Any]) -> None:
        """Show the last of these tables."""
        self._path = list(path)
        if self.table is not self.hits:
            self.workers.cancel_group(self, _SEARCH)
        for table in (self.runs, self.groups, self.members, self.hits):
            table.display = table is self.table
        with self.filter.prevent(Input.Changed):
            self.filter.value = self.table.words
        self.table.fill()
        self.take_focus()

    # The lines around the table.

    def _draw_lines(self) -> None:
        self._trail.display = self.table is not self.runs
        for line in (self._prompt, self._status):
            line.refresh(layout=line.render().cell_len != line.size.width)
        for line in (self._trail, self._headings, self._detail):
            line.refresh()
        self.refresh_bindings()

    def _prompt_text(self) -> Text:
        return styled.line(("search" if self.search.display else "/", f"bold {styled.ACCENT}"))

    def _status_text(self) -> Text:
        if self.table is self.hits:
            return styled.line(self.hits.summary())
        counted = self.members if self.table is self.members else self.runs
        by = self.groups.by if self.groups in self._path else "none"
        return status_text(counted.summary(), by, self.table.sort)

    def _trail_text(self) -> Text:
        if self.table is self.hits:
            return trail_text(f"Runs {self.runs.place}", f'text "{self.hits.text}"')
        group = [self._open_group] if self.table is self.members else []
        return trail_text(self.runs.choice(), f"by {self.groups.by}", *group)

    def _detail_text(self) -> Text:
        item = self.table.current
        return Text("\n").join([] if item is None else self.table.describe(item))

    def on_picker_moved(self, event: Picker.Moved) -> None:
        event.stop()
        self._draw_lines()

    def on_picker_picked(self, event: Picker.Picked) -> None:
        event.stop()
        self.action_open()

    def on_table_resized(self) -> None:
        self._draw_lines()

    # Filtering and sorting.

    def action_filter(self) -> None:
        self.screen.set_focus(self.filter)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if event.input is self.filter:
            self._filter_by(self.filter.value)

    def _filter_by(self, words: str) -> None:
        if words != self.table.words:
            self.table.filter_by(words)
            self._draw_lines()

    def action_problems(self) -> None:
        table = self.members if self.table is self.members else self.runs
        table.only_problems = not table.only_problems
        table.filter_by(table.words)
        if self.table is self.groups:
            self._add_up()
        self._draw_lines()

    def action_fold(self) -> None:
        if isinstance(self.table, RunTable):
            self.table.toggle_folding()
            self._draw_lines()

    def action_sort(self) -> None:
        sorts = self.table.sorts
        self.table.sort_by(sorts[(sorts.index(self.table.sort) + 1) % len(sorts)])
        self._draw_lines()

    def action_reverse(self) -> None:
        self.table.sort_by(self.table.sort)
        self._draw_lines()

    def on_headings_clicked(self, event: Headings.Clicked) -> None:
        self.table.sort_by(event.sort)
        self._draw_lines()

    # Groups.

    def action_group(self) -> None:
        names = ("none", *GROUPINGS)
        options = [f"{name:<9}{GROUPING_HELP[name]}" for name in names]
        now = names.index(self.groups.by) if self.groups in self._path else 0

        def chosen(index: int | None) -> None:
            if index is not None:
                self.group_by(names[index])

        self.app.push_screen(Choice("Group the runs by", options, selected=now), chosen)

    def group_by(self, by: str) -> None:
        """Show the groups of one of the GROUPINGS, or for "none" the runs."""
        if by == "none":
            self._go(self.runs)
            return
        self.groups.start(by)
        self._go(self.runs, self.groups)
        self._add_up()

    def _add_up(self) -> None:
        """Group the runs again. One thread at a time does it, however often they change."""
        self._are_groups_stale = True
        if self.groups in self._path and not self._is_adding_up:
            self._is_adding_up = True
            self._group_the_runs()

    @work(exit_on_error=False)
    async def _group_the_runs(self) -> None:
        try:
            while self._are_groups_stale and self.groups in self._path:
                self._are_groups_stale = False
                by, runs = self.groups.by, self.runs.chosen_runs()
                prices, scope = self._found.prices, self._found.scope or Scope()
                groups = await asyncio.to_thread(group_runs, runs, by, prices, folder=scope.folder)
                if by == self.groups.by:
                    self.groups.groups = groups
                    self.groups.fill()
                    if self.members in self._path:
                        self._list_members()
                    self._draw_lines()
        finally:
            self._is_adding_up = False

    def _list_members(self) -> None:
        groups = [group for group in self.groups.groups or () if group.key == self._open_group]
        self.members.take(self._found, only=[run for group in groups for run in group.runs])
        self.members.fill()

    # Searching.

    def action_search(self) -> None:
        self.search.value = self.hits.text if self.table is self.hits else self.table.words
        self.search.display = True
        self.filter.display = False
        self.screen.set_focus(self.search)
        self._draw_lines()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if self.search.display and self.table.has_focus:
            self.take_focus()

    def _submit_search(self) -> None:
        if text := self.search.value.strip():
            self._start_search(text)
        else:
            self.take_focus()

    def _start_search(self, text: str) -> None:
        self._is_search_stale = False
        self.hits.start(text, len(self._found.runs), self.runs.place)
        self._go(*(table for table in self._path if table is not self.hits), self.hits)
        self._search_the_runs(Search(self._open_library, self._found, text))

    @work(group=_SEARCH, exclusive=True, exit_on_error=False)
    async def _search_the_runs(self, search: Search) -> None:
        thread = asyncio.create_task(run_in_thread(search.work, search.stop))
        try:
            while self.hits.is_searching:
                await asyncio.wait([thread], timeout=_SHOW_HITS_EVERY)
                self.hits.is_searching = not thread.done()
                if thread.done() and thread.exception():
                    # An empty table would claim that no run has the text.
                    self._go(*self._path[:-1])
                    thread.result()
                self.hits.add(search.collect(), search.titles)
                self.hits.fill()
                self._draw_lines()
        finally:
            thread.cancel()

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        report_failure(event)

    # Moving about.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            table = self.table
            is_narrowed = bool(table.words) or (table is self.runs and self.runs.only_problems)
            return table is not self.runs or is_narrowed or self._is_typing
        return not self.why_not(action, parameters)

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if self.has_class("empty") and action not in ("widen", "back"):
            return "There are no runs here yet. Record one with `shelfscope record`."
        table = self.table
        if action == "open" and table.current is None:
            return "There is no row to open."
        if action == "fold" and not (isinstance(table, RunTable) and table.has_folded):
            return "No row here has a sub-agent, fork or trial to unfold."
        if table is self.hits and action in ("sort", "reverse", "problems"):
            return "That key does not act on the hits of a search. Esc goes back to the runs."
        return ""

    @property
    def _is_typing(self) -> bool:
        return self.screen.focused in (self.filter, self.search)

    def action_move(self, by: int) -> None:
        self.table.action_move(by)

    def action_open(self) -> None:
        if self.table is self.groups and self.groups.current:
            self._open_group = self.groups.current.key
            self.members.reset()
            self._list_members()
            self._go(*self._path, self.members)
        elif self.table is self.hits and self.hits.current:
            run, _, hit = self.hits.current
            self.post_message(self.Opened(run.identity, hit.turn, hit.call))
        elif self.current:
            self.post_message(self.Opened(self.current.identity))

    def action_back(self) -> None:
        """Undo the latest step: the typing, the filter, the table in view, and last `x`."""
        if self.search.display:
            self.take_focus()
        elif self.table.words or self._is_typing:
            self.filter.value = ""
            self._filter_by("")
            self.take_focus()
        elif self.table is not self.runs:
            self._go(*self._path[:-1])
        elif self.runs.only_problems:
            self.action_problems()

    def action_widen(self) -> None:
        self.post_message(self.Widened())
