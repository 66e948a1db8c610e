"""The Tools pane: `tool_defs` in each dialect, what each mode sends, and providers' limits."""

import json
from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from shelfscope.app import styled
from shelfscope.app.bindings import bind
from shelfscope.app.controllers import Controllers
from shelfscope.app.entry_detail import host_entry_rows
from shelfscope.app.messages import Select
from shelfscope.app.panes import host_rows
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import Row, field
from shelfscope.app.widgets.page import Page
from shelfscope.app.widgets.picker import Picker
from shelfscope.base.jsontext import compact
from shelfscope.base.text import clip, count, size, tokens
from shelfscope.catalog.modes import matcher
from shelfscope.catalog.values import ToolDef
from shelfscope.prompts.context import Part
from shelfscope.prompts.dialects import DIALECTS, in_dialect, tools_text
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot

_MOST = 150


class ToolsPane(Pane):
    """A host has too many tools for one page, so they get a list and the page shows one."""

    BINDINGS = [bind("v", "dialect", "Show the definitions in the next dialect", "dialect")]

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name, controllers)
        self.dialect = DIALECTS[0]
        self._has_opened = False
        self.top, self.page = Static(classes="top"), Page()
        self.picker = Picker[Part | Entry](host_rows.tool_line, lambda item: item.name)
        self._listed: object = None

    def compose(self) -> ComposeResult:
        self.picker.display = bool(self.state.host)
        yield from (self.top, self.picker, self.page)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "dialect" or not self.state.host

    def action_dialect(self) -> None:
        self.dialect = DIALECTS[(DIALECTS.index(self.dialect) + 1) % len(DIALECTS)]
        self.redraw()

    def exact_text(self, snapshot: Snapshot) -> str:
        if host := self.state.under_host:
            return "[" + ",".join(p.text for p in host.context.parts if p.is_definition) + "]"
        return tools_text(snapshot.view, self.dialect)

    def draw(self, snapshot: Snapshot) -> None:
        host = self.state.under_host
        self.picker.display = host is not None
        self.set_class(host is not None, "under-host")
        if host is None:
            self._draw_catalog(snapshot)
        elif host is not self._listed:
            headline, items = host_rows.tool_list(host)
            self.top.update(headline)
            self.picker.show(items)
            self.on_picker_moved()
        self._listed = host

    def on_picker_moved(self) -> None:
        item = self.picker.current
        if isinstance(item, Part):
            self.page.show([styled.json_block(json.loads(item.text))])
        else:
            self.page.show(host_entry_rows(self.state, item) if item else ())
        self.page.scroll_home(animate=False)

    def _draw_catalog(self, snapshot: Snapshot) -> None:
        tools, total = snapshot.view.tool_defs(), size(self.exact_text(snapshot))
        dialects = (styled.option(d, d == self.dialect) for d in DIALECTS)
        sent = f"{snapshot.mode.name} sends {count(len(tools), 'tool')}: "
        figures = styled.line(
            sent,
            (styled.in_bytes(total), "bold"),
            (f" (≈{tokens(total):,} tokens) as compact JSON", styled.MUTED),
        )
        self.top.update(
            Text("\n").join([styled.line(("dialect ", styled.MUTED), *dialects), figures])
        )
        self.page.show(self._provider() if self.state.provider else self._rows(snapshot, tools))

    def follow(self, entry: Entry) -> None:
        if not entry.standing:
            if self.picker.find(lambda item: item.name == entry.name):
                self.on_picker_moved()
            return
        # The pane opens on what is sent, not on the dormant tool that happens to be selected.
        if self._has_opened or entry.standing == "core":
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
                ToolDef.of(dormant), f"dormant: {snapshot.mode.name} does not send this"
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
        marks = {True: styled.line(("●", "blue")), False: styled.muted("·")}
        rows = [[styled.heading("sent in"), *(styled.line((mode, "bold")) for mode in modes)]]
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
            rest += ": dormant in every mode, so never sent in full"
        yield styled.muted(rest)

    def _provider(self) -> Iterator[Row | Text | None]:
        state = self.state
        yield styled.heading(
            f"Against the limits of {state.provider}", "p goes to the next, then back"
        )
        found = [f for f in state.findings if f.code.startswith("provider-")]
        yield None
        if state.checked is None:
            yield styled.muted("Checking…")
            return
        if not found:
            yield styled.line(
                ("✓ ", "green"), "Every admitted tool is within them, under its final name."
            )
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
