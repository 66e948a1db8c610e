"""The Describe pane: the model's exact answer as you type, each hit's score, and the probes."""

import asyncio
import os
from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.builders.protocol import SearchResult
from shelfscope.analysis.checks.probes import (
    ProbeResult,
    expected_entry,
    probe_block,
    why_it_missed,
)
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import Select
from shelfscope.app.panes.host_tools import HostSearch, search_rows
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row
from shelfscope.app.widgets.inputs import LineInput
from shelfscope.app.widgets.page import Page
from shelfscope.base.errors import AxError
from shelfscope.base.text import clip, size
from shelfscope.catalog.catalog import Lookup
from shelfscope.catalog.namespaces import Find
from shelfscope.catalog.search.model_files import Progress
from shelfscope.hosts import registry
from shelfscope.sources.config_edits import append_block, config_among
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot

_HOW = {
    "bm25": "rare words count most, above all in a name (bm25)",
    "hybrid": "0.85 for likeness in meaning, 0.15 for shared words (hybrid)",
    "find": "8 for the name, 4 for its start, 2 inside it, 1 in the text (find)",
    "keywords": "3 for a word in the name, else 1 in the text (keywords)",
}


class DescribePane(Pane):
    """The Catalog is searched on each keystroke. A host must be started, so it waits for Enter."""

    BINDINGS = [
        bind("ctrl+s", "probe", "Save this search and its marked hit as a probe", "save probe"),
        bind("down", "hit(1)", "Mark the next hit", "hit", key_display="↑↓"),
        Binding("up", "hit(-1)", show=False),
        Binding("escape", "leave", "back"),
    ]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.input = LineInput(placeholder="a name, or a few words, as the model would ask")
        self.page = Page()
        self.lookup: Lookup | None = None
        self._asked: tuple[Snapshot, str] | None = None
        # The last probe that was saved, which the snapshot lacks until the file is read again.
        self._saved: tuple[Snapshot, str, str] | None = None
        self._marked = 0
        self._filled = ""
        self._looking = False
        self._host_search: HostSearch | None = None

    def compose(self) -> ComposeResult:
        yield from (self.input, self.page)

    def on_mount(self) -> None:
        self.page.steer_from(self.input)

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if action in ("probe", "hit") and self.state.host:
            return "That key acts on the Catalog's hits. Press F3 until the Catalog is chosen."
        if action == "probe" and not self._label():
            return "A probe needs a hit. Type words that find one first."
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave":
            return self.input.has_focus
        return not self.why_not(action, parameters)

    def action_leave(self) -> None:
        self.page.focus()

    def follow(self, entry: Entry) -> None:
        if entry.standing and self.input.value in ("", self._filled):
            self.input.value = self._filled = entry.label if entry.label.isprintable() else ""
            self.input.select_all()

    def on_input_changed(self) -> None:
        self._marked = 0
        self.redraw()

    def on_input_submitted(self) -> None:
        host = self.state.built.host
        if host and self.state.host:
            if self.input.value.strip() and registry.host(host.name).search_tool:
                self._search_the_host(host, self.input.value)
        elif label := self._label():
            self.post_message(Select(label))

    @work(exclusive=True, group="host", exit_on_error=False)
    async def _search_the_host(self, host: HostBuilder, query: str) -> None:
        hosts = self.controllers.hosts
        if await hosts.get_consent(host) and self.state.built.host is host:
            self._host_search = HostSearch(host, query)
            self.redraw()
            self._host_search = HostSearch(host, query, await hosts.search(host, query))
            self.redraw()

    @property
    def _current_host_search(self) -> HostSearch | None:
        """A host's answer holds only until its files change."""
        search = self._host_search
        return search if search and search.host is self.state.built.host else None

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if isinstance(event.key, int):
            self.action_hit(event.key - self._marked)
            self.on_input_submitted()
        else:
            self.input.value = str(event.key)

    def draw(self, snapshot: Snapshot) -> None:
        if self.state.host:
            self._draw_host(self.state.host)
            return
        self.input.display = True
        self.input.border_title = "describe: the built-in tool with which the model searches"
        if self._is_answered():
            self._show(snapshot)
        elif not self._looking:
            self._looking = True
            self._look_up()

    def _draw_host(self, name: str) -> None:
        host = registry.host(name)
        if self.input.has_focus and not host.search_tool:
            self.screen.set_focus(self.page)
        self.input.display = bool(host.search_tool)
        self.input.border_title = f"{host.search_tool}: {host.title}'s own search for tools"
        self.page.show(search_rows(name, self._current_host_search))

    def _is_answered(self) -> bool:
        asked = self._asked
        return bool(asked and asked[0] is self.state.snapshot and asked[1] == self.input.value)

    @work(exit_on_error=False)
    async def _look_up(self) -> None:
        """One lookup at a time, off the screen's thread: the first may have an index to build."""
        slow = self.set_interval(0.2, self._show_progress)
        try:
            while self.state.snapshot and not self._is_answered():
                snapshot, asked, lookup = self.state.snapshot, self.input.value, None
                if asked.strip():
                    lookup = await asyncio.to_thread(snapshot.view.look_up, asked)
                self._asked, self.lookup = (snapshot, asked), lookup
                if not self.state.host:
                    self._show(snapshot)
        finally:
            slow.stop()
            self._looking, self.input.border_subtitle = False, ""

    def _show_progress(self) -> None:
        embedding = f"embedding {Progress.done:,} of {Progress.total:,}…"
        self.input.border_subtitle = embedding if Progress.total else "indexing…"

    def _show(self, snapshot: Snapshot) -> None:
        self.page.show([*self._answer(snapshot), None, *self._probes(snapshot)])
        self.page.choose(self._marked or None)
        self.refresh_bindings()

    def _answer(self, snapshot: Snapshot) -> Iterator[Row | Text | None]:
        if self.lookup is None:
            yield styled.line(
                "Type a name, or a few words for a task, to see what the model finds."
            )
            return
        note = styled.in_bytes(size(self.lookup.text))
        if self.lookup.exact:
            note += " for this exact name. Type a few words to see scores."
        yield styled.heading("The model gets", note)
        yield styled.block(self.lookup.text)
        if hits := self.lookup.hits:
            ranking = (
                "find"
                if isinstance(snapshot.view.ranking, Find)
                else snapshot.view.settings.ranking
            )
            places = 2 if ranking == "hybrid" else 1
            yield from (None, styled.heading("Scores", _HOW[ranking]))
            width = min(max(cell_len(hit.entry.label) for hit in hits), 32) + 1
            for n, hit in enumerate(hits):
                lead = styled.line(
                    styled.column(styled.line(hit.entry.label), width),
                    (f"{hit.score:5.{places}f}", "bold"),
                    " = ",
                )
                parts = (
                    styled.line(word, (f" {points:.{places}f}", "green"))
                    for word, points in hit.parts
                )
                yield Row(Text(" + ").join(parts), key=n, lead=lead)

    def _probes(self, snapshot: Snapshot) -> Iterator[Row | Text]:
        if not snapshot.plan.probes:
            yield styled.heading("Probes", "saved searches that must keep finding their entry")
            yield styled.muted("There are none yet. Search, then ctrl+s saves one.")
            return
        yield styled.heading("Probes", "saved searches, asked again after each edit")
        for result in self.state.checks.probes:
            probe = result.probe
            mark = styled.line(("✓ pass ", "green") if result.passed else ("✗ fail ", "red"))
            text = styled.line(f'"{clip(probe.ask, 80)}"', (" → ", styled.MUTED), probe.expect)
            yield Row(text, self._rank(result), probe.ask, mark)
            if not result.passed:
                yield Row(
                    styled.muted(why_it_missed(result, expected_entry(snapshot, probe))),
                    lead=styled.line(" " * 7),
                )

    def _rank(self, result: ProbeResult) -> Text:
        now = result.rank
        was = self.state.earlier_ranks.get(result.probe[:2], now)
        text = styled.line(
            f"rank {now}" if now else "not listed",
            (f" (needs top {result.probe.within})", styled.MUTED),
        )
        if was == now:
            return text
        arrow = ("↑", "green") if now and (not was or now < was) else ("↓", "red")
        before = f"rank {was}" if was else "not listed"
        return styled.line((f"{arrow[0]} was {before}", arrow[1]), "  ", text)

    def _label(self) -> str | None:
        if self.lookup is None:
            return None
        if self.lookup.hits:
            return self.lookup.hits[min(self._marked, len(self.lookup.hits) - 1)].entry.label
        return self.lookup.exact

    def action_hit(self, by: int) -> None:
        if self.lookup and self.lookup.hits:
            self._marked = (self._marked + by) % len(self.lookup.hits)
            self.page.choose(self._marked)

    def action_probe(self) -> None:
        """Add the probe to shelfscope.toml, or else copy it."""
        label, snapshot = self._label(), self.state.snapshot
        if not (label and snapshot and self._asked):
            return
        asked = self._asked[1].strip()
        if self._saved == (snapshot, asked, label) or any(
            probe.ask == asked and label in (probe.expect, f"skill {probe.expect}")
            for probe in snapshot.plan.probes
        ):
            self.notify(f'There is already a probe that "{asked}" finds {label}.')
            return
        block, config = probe_block(snapshot, asked, label), config_among(self.state.paths)
        # A new shelfscope.toml would change which files are read, so none is created here.
        problem = "There is no shelfscope.toml here"
        if config:
            try:
                append_block(config, block)
            except AxError as error:
                problem = f"Cannot {error.action}: {error.subject}"
            else:
                self._saved = snapshot, asked, label
                self.notify(
                    f'Saved a probe in {os.path.basename(config)}: "{asked}" finds {label}.'
                )
                return
        self.app.copy_to_clipboard(block)
        self.notify(f"{problem}. The probe is copied, for you to paste.", severity="warning")

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.state.host:
            answer = self._current_host_search and self._current_host_search.answer
            return answer.text if isinstance(answer, SearchResult) else ""
        return self.lookup.text if self.lookup else ""
