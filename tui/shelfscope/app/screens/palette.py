"""The command palette. Textual's own fails on bursts of input and on narrow screens."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.fuzzy import Matcher
from textual.widgets import Input

from shelfscope.app import styled
from shelfscope.app.bindings import Action, keys_of
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.widgets.picker import Picker


class Palette(Dialog[Action | None]):
    """Dismissed with the chosen action, or None."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape", "dismiss(None)"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(self, actions: Sequence[Action], title_of: Callable[[str], str]) -> None:
        super().__init__()
        self._actions, self._title_of = actions, title_of
        self._input = Input(placeholder="Search for a command", compact=True)
        self.picker = Picker[Action](self._draw, id)
        self.picker.can_focus = False
        self.picker.show(actions)

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = "Commands", "Enter runs · Esc closes"
            yield self._input
            yield self.picker

    def on_mount(self) -> None:
        self.picker.steer_from(self._input)

    def _draw(self, action: Action, width: int) -> Text:
        key = self.app.get_key_display(action.binding.with_key(keys_of(action.binding)[0]))
        where = styled.line((f"{self._title_of(action.pane)}  ", styled.MUTED), (key, "bold"))
        return styled.spread(styled.line(action.binding.tooltip), where, width)

    def _matching(self, query: str) -> list[Action]:
        if not query.strip():
            return list(self._actions)
        matcher = Matcher(query.strip())
        scored = [(matcher.match(action.binding.tooltip), action) for action in self._actions]
        return [action for score, action in sorted(scored, key=lambda each: -each[0]) if score]

    def on_input_changed(self, event: Input.Changed) -> None:
        self.picker.show(self._matching(event.value))
        self.picker.go_to(0)

    def action_move(self, step: int) -> None:
        self.picker.action_move(step)

    def on_input_submitted(self) -> None:
        self.dismiss(self.picker.current)

    def on_picker_picked(self) -> None:
        self.dismiss(self.picker.current)
