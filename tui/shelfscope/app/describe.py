"""The Describe pane: the model's exact answer as you type, each hit's score, and the probes."""

import asyncio
from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from shelfscope.analysis.probes import ProbeResult, probe_block
from shelfscope.app import look
from shelfscope.app.desk import Desk, Pane, Select
from shelfscope.app.inputs import LineInput
from shelfscope.app.lines import Page, Row
from shelfscope.core.catalog import Lookup
from shelfscope.core.text import clip, size
from shelfscope.sources.snapshot import Entry, Snapshot

_HOW = {
    "bm25": "bm25: rare words count most, and in a name most of all",
    "keywords": "keywords: 3 for a word in the name, else 1 in the text",
}


class DescribePane(Pane):
    BINDINGS = [
        Binding(
            "ctrl+t",
            "probe",
            "copy probe",
            id="describe.probe",
            tooltip="Copy a [[probe]] block for the marked hit",
        ),
        Binding(
            "down",
            "hit(1)",
            "hit",
            key_display="↑↓",
            id="describe.hit",
            tooltip="Mark the next hit",
        ),
        Binding("up", "hit(-1)", show=False),
        Binding("escape", "leave", "back"),
    ]

    def __init__(self, desk: Desk, name: str) -> None:
        super().__init__(desk, name)
        self.input = LineInput(placeholder="a name, or a few words, as the model would ask")
        self.page = Page()
        self.lookup: Lookup | None = None
        self._asked: tuple[Snapshot, str] | None = None
        self._marked = 0
        self._filled = ""
        self._looking = False

    def compose(self) -> ComposeResult:
        self.input.border_title = "describe"
        yield from (self.input, self.page)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave" or self.input.has_focus

    def action_leave(self) -> None:
        self.page.focus()

    def follow(self, entry: Entry) -> None:
        if self.input.value in ("", self._filled):
            self.input.value = self._filled = entry.label if entry.label.isprintable() else ""
            self.input.select_all()

    def on_input_changed(self) -> None:
        self._marked = 0
        self.redraw()

    def on_input_submitted(self) -> None:
        if label := self._label():
            self.post_message(Select(label))

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if isinstance(event.key, int):
            self.action_hit(event.key - self._marked)
            self.on_input_submitted()
        else:
            self.input.value = str(event.key)

    def draw(self, snapshot: Snapshot) -> None:
        if self._is_answered():
            self._show(snapshot)
        elif not self._looking:
            self._looking = True
            self.run_worker(self._look_up())

    def _is_answered(self) -> bool:
        asked = self._asked
        return bool(asked and asked[0] is self.desk.snapshot and asked[1] == self.input.value)

    async def _look_up(self) -> None:
        """One lookup at a time, off the screen's thread: the first may have an index to build."""
        while (snapshot := self.desk.snapshot) and not self._is_answered():
            asked = self.input.value
            slow = self.set_timer(0.2, lambda: setattr(self.input, "border_subtitle", "indexing…"))
            self.lookup = (
                await asyncio.to_thread(snapshot.view.look_up, asked) if asked.strip() else None
            )
            slow.stop()
            self._asked, self.input.border_subtitle = (snapshot, asked), ""
            self._show(snapshot)
        self._looking = False

    def _show(self, snapshot: Snapshot) -> None:
        self.page.show([*self._answer(snapshot), None, *self._probes(snapshot)])
        self.page.choose(self._marked if self._marked else None)

    def _answer(self, snapshot: Snapshot) -> Iterator[Row | Text | None]:
        if self.lookup is None:
            yield look.line(("Type to see what the model would get back.", look.MUTED))
            return
        yield look.heading("The model gets", look.in_bytes(size(self.lookup.text)))
        yield look.block(self.lookup.text)
        if hits := self.lookup.hits:
            yield from (None, look.heading("Scores", _HOW[snapshot.view.settings.ranking]))
            width = min(max(len(hit.entry.label) for hit in hits), 32) + 1
            for n, hit in enumerate(hits):
                lead = look.line(
                    look.column(look.line(hit.entry.label), width),
                    (f"{hit.score:5.1f}", "bold"),
                    " = ",
                )
                parts = (look.line(word, (f" {points:.1f}", "green")) for word, points in hit.parts)
                yield Row(Text(" + ").join(parts), key=n, lead=lead)

    def _probes(self, snapshot: Snapshot) -> Iterator[Row | Text]:
        if not snapshot.plan.probes:
            yield look.heading("Probes", "none yet: ctrl+t copies one for shelfscope.toml")
            return
        yield look.heading("Probes", "asked again on every rebuild")
        for result in self.desk.report.probes:
            probe = result.probe
            mark = look.line(("✓ pass ", "green") if result.passed else ("✗ fail ", "red"))
            text = look.line(f'"{clip(probe.ask, 80)}"', (" → ", look.MUTED), probe.expect)
            yield Row(text, self._rank(result), probe.ask, mark)

    def _rank(self, result: ProbeResult) -> Text:
        now = result.rank
        was = self.desk.earlier_ranks.get(result.probe[:2], now)
        text = look.line(
            f"rank {now}" if now else "not listed", (f" (within {result.probe.within})", look.MUTED)
        )
        if was == now:
            return text
        arrow = ("↑", "green") if now and (not was or now < was) else ("↓", "red")
        return look.line((f"{arrow[0]} was {was or 'not listed'}", arrow[1]), "  ", text)

    def _label(self) -> str | None:
        hits = self.lookup.hits if self.lookup else ()
        return (
            hits[min(self._marked, len(hits) - 1)].entry.label
            if hits
            else self.lookup and self.lookup.exact
        )

    def action_hit(self, by: int) -> None:
        if self.lookup and self.lookup.hits:
            self._marked = (self._marked + by) % len(self.lookup.hits)
            self.page.choose(self._marked)

    def action_probe(self) -> None:
        if (label := self._label()) and self._asked and self.desk.snapshot:
            self.app.copy_to_clipboard(probe_block(self.desk.snapshot, self._asked[1], label))
            self.notify(f"Copied a [[probe]] that expects {label}. Paste it into shelfscope.toml.")
        else:
            self.notify("Look something up first: a probe needs a hit.", severity="warning")

    def exact_text(self, snapshot: Snapshot) -> str:
        return self.lookup.text if self.lookup else ""
