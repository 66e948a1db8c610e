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
from shelfscope.app.widgets.picker import DetailedPicker
from shelfscope.base.findings import Finding, finding_text, tally
from shelfscope.hosts import registry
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
        bind("e", "edit", "Edit the finding's file, at its line", "edit"),
        bind("z", "fold", "Unfold or fold the findings of this kind", "fold"),
    ]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = DetailedPicker[Item](self._draw_item, _key)
        self._unfolded: set[tuple[str, str]] = set()
        self._code_width = 0

    def compose(self) -> ComposeResult:
        yield from (self.top, self.picker, self.detail)

    def draw(self, snapshot: Snapshot) -> None:
        findings = self.state.findings
        kinds = defaultdict(list)
        for finding in findings:
            kinds[finding.severity, finding.code].append(finding)
        self._code_width = max((len(code) for _, code in kinds), default=0)
        items: list[Item | Text] = []
        for kind, group in kinds.items():
            if len(group) >= _FOLD_FROM:
                items.append(Fold(group))
            if len(group) < _FOLD_FROM or kind in self._unfolded:
                items += group
        self.picker.show(items or [styled.line((" ✓ ", "green"), "Every file loaded cleanly.")])
        self.top.update(styled.heading(tally(findings).capitalize(), self._what_was_checked()))
        self.on_picker_moved()

    def _what_was_checked(self) -> str:
        if self.state.host:
            return f"in the files that {registry.title(self.state.host)} reads"
        if self.state.provider:
            return f"in your files, with the limits of {self.state.provider}; p chooses another"
        return "in your files; p also checks a provider's limits"

    def _draw_item(self, item: Item, width: int) -> Text:
        finding = _first(item)
        if isinstance(item, Fold):
            what = styled.line(
                (f"{len(item.findings):,} of these", "bold"),
                (f", such as: {finding.message}", styled.MUTED),
            )
        else:
            # The end of the path tells findings apart; the whole of it is shown below.
            place = "/".join(self.state.location(finding.file, finding.line).split("/")[-2:])
            what = styled.line((place, styled.ACCENT), " ", finding.message)
        code = styled.muted(finding.code.ljust(self._code_width))
        return styled.column(styled.line(styled.word(finding.severity, 8), code, "  ", what), width)

    def on_picker_moved(self) -> None:
        item = self.picker.current
        self.refresh_bindings()
        if item is None:
            self.detail.show(())
            return
        finding = _first(item)
        place = styled.line((self.state.location(finding.file, finding.line), styled.ACCENT))
        if isinstance(item, Fold):
            verb = "folds" if finding[:2] in self._unfolded else "lists"
            place += styled.muted(f" and {len(item.findings) - 1:,} more; z {verb} them")
        what, fix = field("what", finding.message, 7), field("fix", finding.fix, 7)
        self.detail.show([field("where", place, 7), what, fix])

    def on_picker_picked(self) -> None:
        if isinstance(self.picker.current, Fold):
            self.action_fold()
        else:
            self.action_edit()

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if action in ("edit", "fold") and self.picker.current is None:
            return f"There is no finding to {action}."
        if action == "fold" and self._fold_at_cursor() is None:
            return f"z folds a kind that has {_FOLD_FROM} findings or more, and this one has fewer."
        return ""

    def _fold_at_cursor(self) -> Fold | None:
        """The chosen row if it is a fold, or else the fold that it belongs to."""
        item = self.picker.current
        folds = (each for each in self.picker.items if isinstance(each, Fold))
        return next((fold for fold in folds if item and _first(fold)[:2] == _first(item)[:2]), None)

    def action_fold(self) -> None:
        if fold := self._fold_at_cursor():
            self.picker.find(lambda item: item is fold)
            self._unfolded ^= {_first(fold)[:2]}
            self.redraw()

    def action_edit(self) -> None:
        if item := self.picker.current:
            finding = _first(item)
            self.post_message(Edit(finding.file, finding.line))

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
