"""The RunBrowser: the first level of the Runs pane."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from shelfscope.app.bindings import bind
from shelfscope.app.panes.runs.browser.run_table import Identity, RunTable
from shelfscope.live.runs import RunsState
from shelfscope.runs.library import RunLibrary
from shelfscope.runs.summary import Summary


class RunBrowser(Vertical):
    """All runs in a table. `open_library` makes a library for its own thread to read runs with."""

    BINDINGS = [
        bind("enter", "open", "Open the run", "open"),
        bind("w", "widen", "List the runs of all folders, or of this one", "folders"),
    ]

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
        self.runs = RunTable()

    def compose(self) -> ComposeResult:
        yield self.runs

    @property
    def current(self) -> Summary | None:
        """The run under the cursor."""
        return self.runs.current.run if self.runs.current else None

    def take(self, found: RunsState) -> None:
        """Show the runs that are known now."""
        self.runs.measure(found.rows, found.everywhere)
        self.runs.show(self.runs.in_order(found.rows))

    def take_focus(self) -> None:
        self.screen.set_focus(self.runs)

    def select(self, identity: Identity) -> None:
        """Put the cursor on this run."""
        self.runs.find(lambda row: row.run.identity == identity)

    def action_open(self) -> None:
        if self.current:
            self.post_message(self.Opened(self.current.identity))

    def action_widen(self) -> None:
        self.post_message(self.Widened())
