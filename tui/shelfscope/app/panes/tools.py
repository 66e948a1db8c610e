"""The Tools pane: `tool_defs`, what each mode sends, and each provider's dialect and limits."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.app import styled
from shelfscope.app.controllers import Controllers
from shelfscope.app.entry_detail import host_entry_rows
from shelfscope.app.messages import Select
from shelfscope.app.panes import host_tools
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row, field
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import DetailedPicker
from shelfscope.base.jsontext import compact
from shelfscope.base.text import clip, count, size, tokens
from shelfscope.catalog.modes import matcher
from shelfscope.catalog.values import ToolDef
from shelfscope.prompts.context import Evidence, Part
from shelfscope.prompts.dialects import in_dialect, tools_text
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot

_MOST = 150
# The dialect in which each provider's definitions are shown. Any other gets Anthropic's.
_DIALECTS = {
    "mcp": "mcp",
    "openai": "openai",
    "openai-strict": "openai-responses",
    "gemini": "gemini",
}


class ToolsPane(Pane):
    """A host has too many tools for one page, so they get a list and the page shows one."""

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self._has_opened = False
        self._provider_drawn: str | None = None
        self.top, self.page = Static(classes="top"), Page()
        self.picker = DetailedPicker[Part | Entry](self._tool_line, lambda item: item.name)
        self._largest = 0
        self._listed: object = None

    def compose(self) -> ComposeResult:
        self.picker.display = False
        yield from (self.top, self.picker, self.page)

    @property
    def dialect(self) -> str:
        return _DIALECTS.get(self.state.provider or "", "anthropic")

    def _tool_line(self, item: Part | Entry, width: int) -> Text:
        return host_tools.tool_line(item, self._largest, width)

    def exact_text(self, snapshot: Snapshot) -> str:
        if host := self.state.under_host:
            sent = [part.text for part in host.context.parts if part.is_definition]
            return f"[{','.join(sent)}]" if sent else ""
        return tools_text(snapshot.view, self.dialect)

    def draw(self, snapshot: Snapshot) -> None:
        host = self.state.under_host
        is_predicted = host is not None and host.context.evidence is Evidence.PREDICTED
        self._show_the_list(host is not None and not is_predicted)
        self.top.display = not is_predicted
        if host is None:
            self._draw_catalog(snapshot)
        elif is_predicted:
            self.page.show(host_tools.rows_before_asking(self.state, host))
        elif host is not self._listed:
            headline, items = host_tools.tool_list(host.context)
            self._largest = max((size(i.text) for i in items if isinstance(i, Part)), default=0)
            self.top.update(headline)
            self.picker.show(items)
            self.on_picker_moved()
        self._listed = host

    def _show_the_list(self, is_shown: bool) -> None:
        """If this pane has the focus, it goes to the list, or back to the page."""
        if is_shown != self.picker.display:
            had_focus = self.has_focus_within
            self.picker.display = is_shown
            self.set_class(is_shown, "under-host")
            if had_focus:
                self.take_focus()

    def on_picker_moved(self) -> None:
        item = self.picker.current
        if isinstance(item, Part):
            self.page.show(host_tools.definition_rows(item))
        else:
            self.page.show(host_entry_rows(self.state, item) if item else ())
        self.page.scroll_home(animate=False)

    def _draw_catalog(self, snapshot: Snapshot) -> None:
        tools, total = snapshot.view.tool_defs(), size(self.exact_text(snapshot))
        title = styled.heading("tool_defs", "the tools that are sent in full with every request")
        figures = styled.line(
            f"The mode {snapshot.mode.name} sends {count(len(tools), 'tool')}: ",
            (styled.in_bytes(total), "bold"),
            f", about {count(tokens(total), 'token')}",
        )
        self.top.update(Text("\n").join([title, figures]))
        self.page.show([*self._provider(), None, *self._rows(snapshot, tools)])
        if self.state.provider != self._provider_drawn:
            self._provider_drawn = self.state.provider
            self.page.choose(None)
            self.page.scroll_home(animate=False)

    def follow(self, entry: Entry) -> None:
        if not entry.standing:
            if self.picker.display and self.picker.find(lambda item: item.name == entry.name):
                self.on_picker_moved()
            return
        # The pane opens at its top, not on the tool that happens to be selected.
        if self._has_opened:
            self.page.choose(("definition", entry.label), below=20)
        self._has_opened = True

    def on_page_clicked(self, event: Page.Clicked) -> None:
        self.post_message(Select(event.key[1] if isinstance(event.key, tuple) else event.key))

    def _rows(self, snapshot: Snapshot, tools: list[ToolDef]) -> Iterator[Row | Text | None]:
        yield from self._modes(snapshot)
        for tool in tools[:_MOST]:
            yield from self._definition(tool, "")
        if tools[_MOST:]:
            yield styled.muted(f"… {len(tools) - _MOST:,} more; C copies them all")
        entry = self.state.selected
        dormant = entry and entry.admitted and snapshot.view.tool(entry.label)
        if dormant and not snapshot.view.is_core(dormant.name):
            yield from self._definition(
                ToolDef.of(dormant), "not in tool_defs; describe returns it"
            )

    def _definition(self, tool: ToolDef, note: str) -> Iterator[Row | Text | None]:
        shape = in_dialect(tool, self.dialect)
        figure = styled.muted(styled.in_bytes(size(compact(shape))))
        yield None
        yield Row(styled.heading(tool.name, note), figure, ("definition", tool.name))
        yield styled.json_block(shape)

    def _modes(self, snapshot: Snapshot) -> Iterator[Row | Text]:
        modes = {clip(name, 12): matcher(mode.core) for name, mode in snapshot.plan.modes.items()}
        names = [entry.name for entry in snapshot.view.listed if entry.kind == "tool"]
        sent = sorted({name for is_core in modes.values() for name in filter(is_core, names)})
        marks = {True: styled.line(("●", styled.WORDS["in full"])), False: styled.muted("·")}
        rows = [
            [
                styled.heading("In full in the mode"),
                *(styled.line((mode, "bold")) for mode in modes),
            ]
        ]
        for name in sent[:_MOST]:
            rows.append(
                [
                    styled.line(clip(name, 38)),
                    *(marks[bool(is_core(name))] for is_core in modes.values()),
                ]
            )
        widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*rows, strict=True)]
        heading, *lines = (styled.line(*map(styled.column, row, widths)) for row in rows)
        yield heading
        yield from (Row(line, key=name) for line, name in zip(lines, sent, strict=False))
        rest = count(len(names) - len(lines), "other tool")
        if len(sent) <= _MOST:
            rest += ": in full in no mode, so the model must look them up"
        yield styled.muted(rest)

    def _provider(self) -> Iterator[Row | Text | None]:
        state = self.state
        if state.provider is None:
            yield styled.muted("In Anthropic's dialect. p shows each provider's, and its limits.")
            return
        note = f"in the {self.dialect} dialect · p: next"
        yield styled.heading(f"Against the limits of {state.provider}", note)
        found = [f for f in state.findings if f.code.startswith("provider-")]
        if state.checked is None:
            yield styled.muted("Checking…")
            return
        if not found:
            yield styled.line(("✓ ", "green"), "Every tool in the Catalog is within them.")
        for finding in found[:_MOST]:
            yield Row(styled.line(finding.message), lead=styled.word(finding.severity, 9))
            yield field(
                "",
                styled.line(
                    (state.location(finding.file, finding.line), styled.ACCENT),
                    "  ",
                    (finding.fix, styled.MUTED),
                ),
            )
        if found[_MOST:]:
            yield styled.muted(f"… {len(found) - _MOST:,} more, in Findings")
