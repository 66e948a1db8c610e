"""The dialog for an MCP server's request for input."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input

from shelfscope.app import styled
from shelfscope.app.rows import field
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.widgets.page import Page
from shelfscope.base.jsontext import Record, dig, parse_strictly, pretty, record_of
from shelfscope.base.text import visible
from shelfscope.calls.syntax import blank_answer


class Question(Dialog[Record | None]):
    """Dismissed with the answer, or with None to decline."""

    AUTO_FOCUS = "Input"
    BINDINGS = [Binding("escape", "dismiss(None)")]

    def __init__(self, label: str, message: str, schema: Record) -> None:
        super().__init__()
        self._label, self._message, self._schema = label, message, schema

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = styled.line(f"{self._label} asks")
            box.border_subtitle = "Enter answers · Esc declines"
            page, fields = Page(), record_of(self._schema.get("properties"))
            about = (
                field(visible(name), str(dig(schema, "description") or dig(schema, "type")), 14)
                for name, schema in fields.items()
            )
            page.show([styled.block(self._message), *about])
            yield page
            yield Input(
                visible(pretty(blank_answer(self._schema), indent=None)), select_on_focus=False
            )

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            answer = parse_strictly(event.value)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and not any(isinstance(v, dict) for v in answer.values()):
            self.dismiss(answer)
        else:
            self.app.notify(
                "Write one JSON object, with no object nested in it.", severity="warning"
            )
