"""The Resident pane: the exact text and its cost; what the last edit changed; other hosts."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.analysis import changes
from shelfscope.analysis.cost import cost
from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.messages import Select
from shelfscope.app.panes.pane import Pane
from shelfscope.app.panes.side_by_side import SideBySideView
from shelfscope.app.widgets.page import Page, Row
from shelfscope.core.index import Standing
from shelfscope.core.text import size, tokens
from shelfscope.sources.snapshot import BUILT_IN, Entry, Snapshot

_MORE = ("more",)
_LEGEND = (
    "Above is the exact text in the system prompt. Tools outside the mode's core, and all skills, "
    "share the index: each gets a hint while bytes last, then a bare name, then only a count. "
    "Press + to see what a larger ceiling would show, or save a file and watch."
)


class ResidentPane(Pane):
    """Its views are `text`, `diff` and `hosts`."""

    KEYED_PARTS = {SideBySideView: "hosts"}
    BINDINGS = [
        bind("B", "hold", "Hold this as the diff's baseline, or let it go", "hold baseline"),
        bind("escape", "text", "Go back to the text from the diff or the hosts", "back"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.view = "text"
        self.top, self.page, self.last_edit = (
            Static(classes="top"),
            Page(),
            Static(classes="bottom"),
        )
        self.hosts: SideBySideView | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page, self.last_edit)

    async def set_view(self, view: str) -> None:
        if view == "hosts" and self.hosts is None:
            self.hosts = SideBySideView()
            await self.mount(self.hosts)
        self.remove_class(f"view-{self.view}").add_class(f"view-{view}")
        self.view = view
        for widget in self.children:
            widget.display = (widget is self.hosts) == (view == "hosts")
        self.page.scroll_home(animate=False)
        self.redraw()
        if self.state.selected:
            self.follow(self.state.selected)
        self.take_focus()
        self.refresh_bindings()

    def take_focus(self) -> None:
        (self.hosts.picker if self.hosts and self.view == "hosts" else self.page).focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"text": self.view != "text", "hold": self.view == "diff"}.get(action, True)

    async def action_text(self) -> None:
        await self.set_view("text")

    def action_hold(self) -> None:
        self.live_app.workspace.hold(not self.state.built.held)

    def draw(self, snapshot: Snapshot) -> None:
        if self.hosts and self.view == "hosts":
            self.hosts.draw(snapshot)
            return
        self.top.update(self._figures(snapshot), layout=False)
        self.page.show(self._diff() if self.view == "diff" else self._text(snapshot))
        self.last_edit.update(self._last_edit(), layout=False)
        if self.state.selected:
            self.follow(self.state.selected)

    def follow(self, entry: Entry) -> None:
        self.page.choose(_MORE if entry.standing is Standing.OVERFLOW else entry.label)
        if self.hosts and self.view == "hosts":
            self.hosts.follow(entry)

    def on_page_clicked(self, event: Page.Clicked) -> None:
        if event.key == _MORE and self.state.snapshot:
            self.post_message(Select(self.state.snapshot.view.index.overflow[0].label))
        else:
            self.post_message(Select(event.key))

    def exact_text(self, snapshot: Snapshot) -> str:
        if self.hosts and self.view == "hosts":
            return self.hosts.exact_text()
        change = self.state.built.change
        if self.view == "diff":
            return "" if change is None else changes.as_text(change)
        return snapshot.view.render()

    def _figures(self, snapshot: Snapshot) -> Text:
        used, ceiling = size(snapshot.view.index.text), snapshot.view.settings.ceiling
        packed, spent = snapshot.view.index, cost(snapshot)
        counts = Counter(slot.standing for slot in packed.slots)
        counts[Standing.OVERFLOW] = len(packed.overflow)
        tally = (
            styled.line(f"{n:,} ", styled.word(standing)) for standing, n in counts.items() if n
        )
        is_trial = snapshot.options.ceiling is not None
        rows = [
            styled.line(
                ("trial ", "bold yellow") if is_trial else ("index ", styled.MUTED),
                styled.gauge(used, ceiling, 16),
                (f" {used:,}", "bold"),
                f" / {ceiling:,} B  ",
                Text(" · ").join(tally),
            ),
            styled.line(
                ("sent each turn ", styled.MUTED),
                (styled.in_bytes(spent.turn), "bold"),
                (f" (≈{tokens(spent.turn):,} tokens) · all in full ", styled.MUTED),
                (styled.in_bytes(spent.in_full), "bold"),
                (f" (≈{tokens(spent.in_full):,})", styled.MUTED),
            ),
        ]
        return Text("\n").join(rows)

    def _text(self, snapshot: Snapshot) -> Iterator[Row | Text | None]:
        def figure(line: str, standing: str = "") -> Text:
            mark = styled.word(standing) if standing else ""
            return styled.line(mark, (f"{styled.in_bytes(size(line)):>6}", styled.MUTED))

        packed = snapshot.view.index
        for line in (snapshot.view.preamble() + packed.header).split("\n")[:-1]:
            yield Row(styled.line(line), figure(line + "\n"))
        for entry, standing, line in packed.slots:
            label = (entry.label, styled.WORDS[standing])
            text = styled.line("- ", label, line[len(entry.label) + 2 : -1])
            yield Row(text, figure(line, "bare" if standing is Standing.BARE else ""), entry.label)
        if packed.more:
            more = styled.line((packed.more.strip(), styled.WORDS["overflow"]))
            yield Row(more, figure(packed.more, "overflow"), _MORE)
        yield None
        if any(e.file != BUILT_IN for e in snapshot.entries):
            yield styled.line((_LEGEND, f"italic {styled.MUTED}"))
            return
        gone = {finding.file for finding in snapshot.findings if finding.code == "missing-path"}
        yield styled.heading("No skills or tools here yet")
        yield from (
            styled.line("Looked in ", path, (" (it is gone)" * (path in gone), "red"))
            for path in self.state.paths
        )
        yield styled.line(
            "for <name>/SKILL.md, tools.json, *.tools.json, and JSON or YAML under tools/."
        )
        yield None
        yield styled.line(
            "Save one there and it appears at once. Or try ", ("shelfscope demo", "bold"), "."
        )

    def _diff(self) -> Iterator[Text | None]:
        built = self.state.built
        baseline = "the rebuild before; B holds a baseline"
        if built.held:
            baseline = "the held baseline; B lets it go"
        yield styled.heading("What changed", f"against {baseline}")
        yield None
        if not built.change:
            yield styled.line(
                "Nothing has changed for the model. Edit an entry with e, and save it."
            )
            return
        for title, pieces in changes.sections(built.change):
            yield from (styled.line((title, "bold")), styled.diff_block(pieces), None)

    def _last_edit(self) -> Text:
        built = self.state.built
        lead = ("since the baseline: " if built.held else "last edit: ", styled.MUTED)
        if built.change is None:
            return styled.line(lead, ("none yet", styled.MUTED))
        if not built.change:
            return styled.line(lead, "nothing changed for the model")
        first, moves = built.change.first_changed_byte, built.change.standings
        parts = [changes.move_text(move) for move in moves[:1]]
        if len(moves) > 1:
            parts.append(f"+{len(moves) - 1:,}")
        if first is None:
            parts.append("never reaches the prompt")
        else:
            parts.append(f"first changed byte {first:,}")
        return styled.line(lead, (" · ".join(parts), "yellow"))
