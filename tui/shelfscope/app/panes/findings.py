"""The Findings pane. Many findings of one kind fold into one row."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.messages import Edit
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import field
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.base.findings import Finding, finding_text, tally
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot

_FOLD_FROM = 3


class Fold(NamedTuple):
    """The findings of one severity and code."""

    findings: list[Finding]


Item: TypeAlias = Finding | Fold


def _first(item: Item) -> Finding:
    return item.findings[0] if isinstance(item, Fold) else item


def _key(item: Item) -> Hashable:
    if isinstance(item, Fold):
        return _first(item).severity, _first(item).code
    return item.code, item.file, item.message


class FindingsPane(Pane):
    """The list, and the marked finding in full below it."""

    BINDINGS = [
        bind("enter,e", "open", "Edit the finding's file, or unfold its row", "open", priority=True)
    ]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = Picker[Item](self._draw_item, _key)
        self._unfolded: set[tuple[str, str]] = set()

    def compose(self) -> ComposeResult:
        yield from (self.top, self.picker, self.detail)

    def draw(self, snapshot: Snapshot) -> None:
        findings, provider = self.state.findings, self.state.provider
        kinds = defaultdict(list)
        for finding in findings:
            kinds[finding.severity, finding.code].append(finding)
        items: list[Item | Text] = []
        for kind, group in kinds.items():
            if len(group) >= _FOLD_FROM:
                items.append(Fold(group))
            if len(group) < _FOLD_FROM or kind in self._unfolded:
                items += group
        self.picker.show(items or [styled.line((" ✓ ", "green"), "Every file loaded cleanly.")])
        against = f"against {provider}; p changes it" if provider else "p adds a provider's limits"
        self.top.update(styled.heading(tally(findings).capitalize(), against))
        self.on_picker_moved()

    def _draw_item(self, item: Item, width: int) -> Text:
        finding = _first(item)
        if isinstance(item, Fold):
            mark = "−" if finding[:2] in self._unfolded else "+"
            what = styled.line(
                (f"{mark} all {len(item.findings):,}", "bold"),
                (f", such as: {finding.message}", styled.MUTED),
            )
        else:
            # The end of the path tells findings apart; the whole of it is shown below.
            place = "/".join(self.state.location(finding.file, finding.line).split("/")[-2:])
            what = styled.line((place, styled.ACCENT), " ", finding.message)
        return styled.column(
            styled.line(styled.word(finding.severity, 8), finding.code.ljust(23), " ", what), width
        )

    def on_picker_moved(self) -> None:
        item = self.picker.current
        if item is None:
            self.detail.show(())
            return
        finding = _first(item)
        place = styled.line((self.state.location(finding.file, finding.line), styled.ACCENT))
        if isinstance(item, Fold):
            place += styled.muted(f" and {len(item.findings) - 1:,} more; Enter unfolds")
        what, fix = field("what", finding.message, 7), field("fix", finding.fix, 7)
        self.detail.show([field("where", place, 7), what, fix])

    def on_picker_picked(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        item = self.picker.current
        if isinstance(item, Fold):
            self._unfolded ^= {_first(item)[:2]}
            self.redraw()
        elif item:
            self.post_message(Edit(item.file, item.line))

    def follow(self, entry: Entry) -> None:
        def is_about(item: Item) -> bool:
            return (
                isinstance(item, Finding)
                and item.file == entry.file
                and (entry.kind != "tool" or not entry.standing or item.line == entry.line)
            )

        if own := next(filter(is_about, self.state.findings), None):
            self._unfolded.add(own[:2])
            self.redraw()
            self.picker.find(is_about)
            self.on_picker_moved()

    def exact_text(self, snapshot: Snapshot) -> str:
        return "".join(finding_text(f, snapshot.plan.root) + "\n" for f in self.state.findings)
