"""The tabs and the footer."""

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Footer, Static, Tab, Tabs

from shelfscope.app import styled
from shelfscope.app.panes import PANES, pane_title
from shelfscope.app.state import State
from shelfscope.sources.findings import Severity

# The margin between key hints, as set in main.tcss.
_GAP = 2


class PaneTabs(Tabs, can_focus=False):
    """A numbered tab for each pane. The number keys and the mouse choose one."""

    def __init__(self, active: str) -> None:
        tabs = [Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(PANES, 1)]
        super().__init__(*tabs, active=active)

    def validate_active(self, active: str) -> str:
        # An app that is exiting mounts no more widgets, so the tabs may not exist.
        return super().validate_active(active) if self.query(Tab) else ""

    def update_labels(self, state: State) -> None:
        """The first pane's title depends on the host, and Findings shows a count."""
        for n, tab in enumerate(self.query(Tab), 1):
            label = f"{n} {pane_title(str(tab.id), state.host)}"
            if tab.id == "findings" and state.findings:
                has_error = state.findings[0].severity is Severity.ERROR
                label += f" ({len(state.findings):,}{'!' * has_error})"
            if tab.label_text != label:
                tab.label = label


class _FittedFooter(Footer):
    """Leaves out the key hints that do not fit whole."""

    def compose(self) -> ComposeResult:
        free = self.size.width + _GAP
        for key in super().compose():
            free -= cell_len(f"{getattr(key, 'key_display', '')} {getattr(key, 'description', '')}")
            free -= _GAP
            if free >= 0:
                yield key

    async def on_resize(self) -> None:
        await self.recompose()


class KeyHints(Horizontal):
    """The keys that work now, the focused widget's first. Help and quit are always shown."""

    def compose(self) -> ComposeResult:
        yield _FittedFooter(show_command_palette=False, compact=True)
        hints = styled.line(" ")
        for key, action in (("?", "help"), ("q", "quit")):
            hint = styled.line((key, f"bold {styled.ACCENT}"), f" {action} ")
            hints += styled.clickable(hint, f"app.{action}")
        always = Static(hints)
        always.auto_links = False
        yield always
