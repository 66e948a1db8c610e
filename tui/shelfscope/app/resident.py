"""The Resident pane: the exact text and its cost; what the last edit changed; other hosts."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from shelfscope.analysis import changes
from shelfscope.analysis.cost import cost
from shelfscope.app import look
from shelfscope.app.desk import Desk, Pane, Select
from shelfscope.app.lines import Page, Row
from shelfscope.core.index import Standing
from shelfscope.core.text import size, tokens
from shelfscope.sources.snapshot import BUILT_IN, Entry, Snapshot

if TYPE_CHECKING:
    from shelfscope.app.hosts import HostsView

_MORE = ("more",)
_LEGEND = (
    "Above is the exact text in the system prompt. Tools outside the mode's core, and all skills, "
    "share the index: each gets a hint while bytes last, then a bare name, then only a count. "
    "Press + to see what a larger ceiling would show, or save a file and watch."
)


class ResidentPane(Pane):
    BINDINGS = [
        Binding(
            "B",
            "hold",
            "hold baseline",
            id="resident.hold",
            tooltip="Hold the present state as the baseline of the diff, or let it go",
        ),
        Binding(
            "escape",
            "text",
            "back",
            id="resident.text",
            tooltip="Go back to the text from the diff or the hosts",
        ),
    ]

    def __init__(self, desk: Desk, name: str) -> None:
        super().__init__(desk, name)
        self.view = "text"
        self.top, self.page, self.last_edit = (
            Static(classes="top"),
            Page(),
            Static(classes="bottom"),
        )
        self.hosts: HostsView | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page, self.last_edit)

    async def set_view(self, view: str) -> None:
        if view == "hosts" and self.hosts is None:
            from shelfscope.app.hosts import HostsView

            self.hosts = HostsView(self.desk)
            await self.mount(self.hosts)
        self.view = view
        for widget in self.children:
            widget.display = (widget is self.hosts) == (view == "hosts")
        self.page.scroll_home(animate=False)
        self.redraw()
        if self.desk.selected:
            self.follow(self.desk.selected)
        self.take_focus()
        self.refresh_bindings()

    def take_focus(self) -> None:
        (self.hosts.picker if self.hosts and self.view == "hosts" else self.page).focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"text": self.view != "text", "hold": self.view == "diff"}.get(action, True)

    async def action_text(self) -> None:
        await self.set_view("text")

    def action_hold(self) -> None:
        self.desk.session.hold(not self.desk.built.held)

    def draw(self, snapshot: Snapshot) -> None:
        if self.hosts and self.view == "hosts":
            self.hosts.draw(snapshot)
            return
        self.top.update(self._figures(snapshot), layout=False)
        self.page.show(self._diff() if self.view == "diff" else self._text(snapshot))
        self.last_edit.update(self._last_edit(), layout=False)
        if self.desk.selected:
            self.follow(self.desk.selected)

    def follow(self, entry: Entry) -> None:
        listed = entry.standing in (Standing.HINTED, Standing.BARE)
        self.page.choose(entry.label if listed else _MORE if entry.standing == "overflow" else None)
        if self.hosts and self.view == "hosts":
            self.hosts.follow(entry)

    def on_page_clicked(self, event: Page.Clicked) -> None:
        overflow = self.desk.snapshot.view.index.overflow if self.desk.snapshot else ()
        self.post_message(
            Select(overflow[0].label if event.key == _MORE and overflow else event.key)
        )

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.hosts and self.view == "hosts":
            return self.hosts.exact_text()
        change = self.desk.built.change
        if self.view == "diff":
            return "" if change is None else changes.as_text(change)
        return snapshot.view.render()

    def _figures(self, snapshot: Snapshot) -> Text:
        used, ceiling = size(snapshot.view.index.text), snapshot.view.settings.ceiling
        packed, spent = snapshot.view.index, cost(snapshot)
        counts = Counter(slot.standing for slot in packed.slots)
        counts[Standing.OVERFLOW] = len(packed.overflow)
        tally = (look.line(f"{n:,} ", look.word(standing)) for standing, n in counts.items() if n)
        is_trial = ceiling != snapshot.plan.settings.ceiling
        rows = [
            look.line(
                ("trial ", "bold yellow") if is_trial else ("index ", look.MUTED),
                look.gauge(used, ceiling, 16),
                (f" {used:,}", "bold"),
                f" / {ceiling:,} B  ",
                Text(" · ").join(tally),
            ),
            look.line(
                ("sent each turn ", look.MUTED),
                (look.in_bytes(spent.turn), "bold"),
                (f" (≈{tokens(spent.turn):,} tokens) · all in full ", look.MUTED),
                (look.in_bytes(spent.in_full), "bold"),
                (f" (≈{tokens(spent.in_full):,})", look.MUTED),
            ),
        ]
        return Text("\n").join(rows)

    def _text(self, snapshot: Snapshot) -> Iterator[Row | Text | None]:
        def figure(line: str, standing: str = "") -> Text:
            mark = look.word(standing) if standing else ""
            return look.line(mark, (f"{look.in_bytes(size(line)):>6}", look.MUTED))

        packed = snapshot.view.index
        for line in (snapshot.view.preamble() + packed.header).split("\n")[:-1]:
            yield Row(look.line(line), figure(line + "\n"))
        for entry, standing, line in packed.slots:
            label = (entry.label, look.WORDS[standing])
            text = look.line("- ", label, line[len(entry.label) + 2 : -1])
            yield Row(text, figure(line, "bare" if standing is Standing.BARE else ""), entry.label)
        if packed.more:
            more = look.line((packed.more.strip(), look.WORDS["overflow"]))
            yield Row(more, figure(packed.more, "overflow"), _MORE)
        yield None
        if any(e.file != BUILT_IN for e in snapshot.entries):
            yield look.line((_LEGEND, f"italic {look.MUTED}"))
            return
        gone = {finding.file for finding in snapshot.findings if finding.code == "missing-path"}
        yield look.heading("No skills or tools here yet")
        yield from (
            look.line("Looked in ", path, (" (it is gone)" * (path in gone), "red"))
            for path in self.desk.paths
        )
        yield look.line(
            "for <name>/SKILL.md, tools.json, *.tools.json, and JSON or YAML under tools/."
        )
        yield None
        yield look.line(
            "Save one there and it appears at once. Or try ", ("shelfscope demo", "bold"), "."
        )

    def _diff(self) -> Iterator[Text | None]:
        built = self.desk.built
        baseline = (
            "the held baseline; B lets it go"
            if built.held
            else "the rebuild before; B holds a baseline"
        )
        yield look.heading("What changed", f"against {baseline}")
        yield None
        if not built.change:
            yield look.line("Nothing has changed for the model. Edit an entry with e, and save it.")
            return
        for title, pieces in changes.sections(built.change):
            yield from (look.line((title, "bold")), look.diff_block(pieces), None)

    def _last_edit(self) -> Text:
        built = self.desk.built
        lead = ("since the baseline: " if built.held else "last edit: ", look.MUTED)
        if built.change is None:
            return look.line(lead, ("none yet", look.MUTED))
        if not built.change:
            return look.line(lead, "nothing changed for the model")
        first, moves = built.change.first_changed_byte, built.change.standings
        parts = [changes.move_text(move) for move in moves[:1]]
        parts += [f"+{len(moves) - 1:,}"] if moves[1:] else []
        parts.append(
            "never reaches the prompt" if first is None else f"first changed byte {first:,}"
        )
        return look.line(lead, (" · ".join(parts), "yellow"))
