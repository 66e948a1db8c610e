"""The tabs and the footer."""

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Tab, Tabs

from shelfscope.app import styled
from shelfscope.app.panes import PANES, pane_title
from shelfscope.app.state import State
from shelfscope.base.findings import tally


class PaneTabs(Tabs, can_focus=False):
    """A numbered tab for each pane. The number keys and the mouse choose one."""

    def __init__(self, active: str) -> None:
        tabs = [Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(PANES, 1)]
        super().__init__(*tabs, active=active)

    def validate_active(self, active: str) -> str:
        # An app that is exiting mounts no more widgets, so the tabs may not exist.
        return super().validate_active(active) if self.query(Tab) else ""

    def update_labels(self, state: State) -> None:
        """The first pane's title depends on the host, and Findings counts its worst kind."""
        for n, tab in enumerate(self.query(Tab), 1):
            label = f"{n} {pane_title(str(tab.id), state.host)}"
            if tab.id == "findings" and state.findings:
                worst = state.findings[0].severity
                label += f" ({tally(f for f in state.findings if f.severity is worst)})"
            if tab.label_text != label:
                tab.label = label


class KeyHints(Widget):
    """The keys that work now and fit whole, the focused widget's first; then help and quit.

    Textual's Footer makes new widgets at each change of focus, and never frees them.
    """

    auto_links = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self.refresh())

    def render(self) -> Text:
        focused = self.screen.focused
        is_typing = focused is not None and focused.check_consume_key("q", "q")
        help_key, quit_key = ("f1", "^q") if is_typing else ("?", "q")
        always = _hint(help_key, "help", "app.help") + _hint(f" {quit_key}", "quit", "app.quit")
        shown, actions = Text(), set()
        for _, binding, *_ in self.screen.active_bindings.values():
            key = self.app.get_key_display(binding)
            # Textual does not know that "plus" is a character, which an input takes for itself.
            is_typed = is_typing and binding.key in ("plus", "minus")
            if binding.show and binding.action not in actions and not is_typed:
                actions.add(binding.action)
                press = f"app.simulate_key({binding.key!r})"
                hint = _hint(key, binding.description, press)
                if shown.cell_len + hint.cell_len + always.cell_len + 2 > self.size.width:
                    break
                shown += hint + "  "
        shown.rstrip()
        return styled.spread(shown, always, self.size.width)


def _hint(key: str, does: str, action: str) -> Text:
    return styled.clickable(styled.line((key, f"bold {styled.ACCENT}"), f" {does}"), action)
