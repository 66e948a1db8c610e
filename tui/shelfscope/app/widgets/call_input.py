"""The console's input: multi-line, with completion and history."""

from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import TextArea

from shelfscope.app.bindings import bind
from shelfscope.app.widgets.inputs import edit_in_order
from shelfscope.base.text import clip, shared_start, visible
from shelfscope.calls.syntax import skeleton, with_next_argument
from shelfscope.catalog.catalog import CatalogView

_PLACEHOLDER = "name {json}, a pasted tool call, or a message"


class CallInput(TextArea):
    """Tab completes the names of `tools`, which its pane keeps current."""

    BINDINGS = [
        bind("enter", "send", "Send the call", "send", priority=True),
        bind("tab", "complete", "Complete the tool's name, then its arguments", "complete"),
        bind("ctrl+j,shift+enter", "new_line", "Start a new line"),
    ]

    class Sent(Message):
        pass

    @dataclass
    class Recall(Message):
        step: int

    def __init__(self) -> None:
        super().__init__(placeholder=_PLACEHOLDER, highlight_cursor_line=False)
        self.tools = CatalogView()
        self._offered = ""

    async def on_key(self, event: events.Key) -> None:
        await edit_in_order(self, event)

    def offer(self, line: str) -> None:
        """Suggest a line, which Tab inserts while the input is empty. "" suggests none."""
        self._offered = line
        offered = f"{clip(visible(line), 200)}   (Tab inserts this)"
        self.placeholder = Content(offered if line else _PLACEHOLDER)

    def put(self, line: str) -> None:
        self.text = line = visible(line)
        blank = line.find('""')
        self.move_cursor((0, blank + 1) if blank >= 0 and "\n" not in line else self.document.end)

    def candidates(self) -> list[str]:
        """The tools whose names start with what is typed, or else contain it."""
        typed = self.text.strip()
        if not typed or "{" in typed:
            return []
        names = [
            e.name
            for e in self.tools.listed
            if e.kind == "tool" and typed in e.name and e.name.isprintable()
        ]
        return [name for name in names if name.startswith(typed)] or names

    def action_complete(self) -> None:
        names, typed = self.candidates(), self.text.strip()
        shared = shared_start(names)
        if not typed and self._offered:
            self.put(self._offered)
        elif not names:
            longer = with_next_argument(self.text, self.tools)
            if longer:
                self.put(longer)
        elif len(names) > 1 and len(shared) > len(typed):
            self.put(shared)
        elif tool := self.tools.tool(names[0]):
            self.put(skeleton(tool))

    def action_send(self) -> None:
        self.post_message(self.Sent())

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location) and not select:
            self.post_message(self.Recall(-1))
        else:
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location) and not select:
            self.post_message(self.Recall(1))
        else:
            super().action_cursor_down(select)
