"""The tabs and the footer, which are Textual's own."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Footer, Static, Tab, Tabs

from shelfscope.app import styled
from shelfscope.sources.findings import Finding, Severity


class PaneTabs(Tabs, can_focus=False):
    """A numbered tab for each pane. The number keys and the mouse choose one."""

    def __init__(self, names: Sequence[str], active: str) -> None:
        tabs = {name: Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(names, 1)}
        super().__init__(*tabs.values(), active=active)
        self._findings, self._title = tabs["findings"], tabs["findings"].label_text

    def count_findings(self, findings: Sequence[Finding]) -> None:
        title, tab = self._title, self._findings
        if findings:
            title += f" ({len(findings):,}{'!' * (findings[0].severity is Severity.ERROR)})"
        if tab.label_text != title:
            tab.label = title


class KeyHints(Horizontal):
    """The keys that work now, the nearest first. Help stays in view however many they are."""

    def compose(self) -> ComposeResult:
        yield Footer(show_command_palette=False, compact=True)
        hints = styled.line(" ")
        for key, action in (("?", "help"), ("q", "quit")):
            hint = styled.line((key, f"bold {styled.ACCENT}"), f" {action} ")
            hints += styled.clickable(hint, f"app.{action}")
        always = Static(hints)
        always.auto_links = False
        yield always
