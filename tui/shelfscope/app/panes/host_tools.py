"""The Tools pane under a host: what it sends in full, what it defers, and its servers."""

import json

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.app import styled
from shelfscope.app.panes.pane import Pane
from shelfscope.app.widgets.entry_detail import account_rows
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.core.text import count, size, tokens
from shelfscope.live.host import HostBuilt
from shelfscope.prompts.context import Evidence, Part
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.snapshot import Snapshot


class HostToolsPane(Pane):
    """The list, largest first, and the marked tool's definition."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.top, self.detail = Static(classes="top"), Page()
        self.picker = Picker[Part | Entry](self._draw_item, lambda item: item.name)
        self._drawn: HostBuilt | None = None

    def compose(self) -> ComposeResult:
        yield from (self.top, self.picker, self.detail)

    def _sent(self) -> list[Part]:
        parts = self._drawn.context.parts if self._drawn else ()
        return [part for part in parts if part.kind is PartKind.TOOL and part.text.startswith("{")]

    def draw(self, snapshot: Snapshot) -> None:
        host = self.state.under_host
        if host is None or host is self._drawn:
            return
        self._drawn, context = host, host.context
        sent = sorted(self._sent(), key=lambda part: -len(part.text))
        names = {part.name for part in sent}
        held = [e for e in context.entries if e.kind is PartKind.TOOL and e.name not in names]
        items: list[Part | Entry | Text] = []
        for title, group in (("sent in full", sent), ("deferred or missing", held)):
            if group:
                items += [styled.heading(f"{title} {len(group):,}"), *group]
        total = sum(size(part.text) for part in sent)
        top = styled.line(
            f"{context.title} sends {count(len(sent), 'tool')}: ",
            (f"about {tokens(total):,} tokens", "bold"),
        )
        if context.evidence is Evidence.PREDICTED:
            top = styled.line(
                "Files cannot tell which tools there are. Press ",
                ("a", "bold"),
                " to ask the host.",
            )
            running = [spec for spec in host.seen.servers if not spec.off]
            items.append(
                styled.heading(f"servers {len(running)}", "c connects one, for the Console")
            )
            items += [
                styled.line(f" {s.label}  ", styled.muted(self.state.place(s.file, s.line)))
                for s in running
            ]
        self.top.update(top)
        self.picker.show(items)
        self.on_picker_moved()

    def _draw_item(self, item: Part | Entry, width: int) -> Text:
        name = styled.line(item.name, styled.muted(f"  {item.owner}"))
        if isinstance(item, Entry):
            return styled.spread(name, styled.word(item.status), width)
        return styled.spread(name, styled.muted(styled.in_bytes(size(item.text))), width)

    def on_picker_moved(self) -> None:
        item = self.picker.current
        if isinstance(item, Part):
            self.detail.show([styled.json_block(json.loads(item.text))])
        else:
            self.detail.show(account_rows(self.state, item) if item else ())
        self.detail.scroll_home(animate=False)

    def follow_account(self, entry: Entry) -> None:
        if self.picker.find(lambda item: item.name == entry.name):
            self.on_picker_moved()

    def exact_text(self, snapshot: Snapshot) -> str:
        return "[" + ",".join(part.text for part in self._sent()) + "]"
