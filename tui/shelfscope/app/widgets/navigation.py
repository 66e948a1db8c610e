"""The tabs and the footer, which are Textual's own."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Footer, Static, Tab, Tabs

from shelfscope.app import styled
from shelfscope.sources.findings import Finding, Severity

# As main.tcss sets it.
_GAP = 2


class PaneTabs(Tabs, can_focus=False):
    """A numbered tab for each pane. The number keys and the mouse choose one."""

    def __init__(self, names: Sequence[str], active: str) -> None:
        tabs = {name: Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(names, 1)}
        super().__init__(*tabs.values(), active=active)
        self._findings, self._title = tabs["findings"], tabs["findings"].label_text

    def validate_active(self, active: str) -> str:
        # An app that is leaving mounts no more widgets, so the tabs may never come.
        return super().validate_active(active) if self.query(Tab) else ""

    def count_findings(self, findings: Sequence[Finding]) -> None:
        title, tab = self._title, self._findings
        if findings:
            title += f" ({len(findings):,}{'!' * (findings[0].severity is Severity.ERROR)})"
        if tab.label_text != title:
            tab.label = title


class _WholeKeys(Footer):
    """It leaves out a key that would be cut at its edge."""

    def compose(self) -> ComposeResult:
        room = self.size.width + _GAP
        for key in super().compose():
            room -= cell_len(f"{getattr(key, 'key_display', '')} {getattr(key, 'description', '')}")
            room -= _GAP
            if room >= 0:
                yield key

    async def on_resize(self) -> None:
        await self.recompose()


class KeyHints(Horizontal):
    """The keys that work now, the nearest first. Help stays in view however many they are."""

    def compose(self) -> ComposeResult:
        yield _WholeKeys(show_command_palette=False, compact=True)
        hints = styled.line(" ")
        for key, action in (("?", "help"), ("q", "quit")):
            hint = styled.line((key, f"bold {styled.ACCENT}"), f" {action} ")
            hints += styled.clickable(hint, f"app.{action}")
        always = Static(hints)
        always.auto_links = False
        yield always
