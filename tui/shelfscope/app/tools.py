"""The Tools pane: `tool_defs` in each dialect, what each mode sends, and providers' limits."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from shelfscope.analysis.cost import tools_text
from shelfscope.app import look
from shelfscope.app.desk import Desk, Pane, Select
from shelfscope.app.lines import Page, Row, field
from shelfscope.core.jsontext import compact
from shelfscope.core.modes import matcher
from shelfscope.core.text import clip, count, size, tokens
from shelfscope.core.values import ToolDef
from shelfscope.prompts.dialects import DIALECTS, in_dialect
from shelfscope.sources.snapshot import Entry, Snapshot

_MOST = 150


class ToolsPane(Pane):
    BINDINGS = [
        Binding(
            "v",
            "dialect",
            "dialect",
            id="tools.dialect",
            tooltip="Show the definitions in the next dialect",
        ),
    ]

    def __init__(self, desk: Desk, name: str) -> None:
        super().__init__(desk, name)
        self.dialect = DIALECTS[0]
        self._has_opened = False
        self.top, self.page = Static(classes="top"), Page()

    def compose(self) -> ComposeResult:
        yield from (self.top, self.page)

    def action_dialect(self) -> None:
        self.dialect = DIALECTS[(DIALECTS.index(self.dialect) + 1) % len(DIALECTS)]
        self.redraw()

    def exact_text(self, snapshot: Snapshot) -> str:
        return tools_text(snapshot.view, self.dialect)

    def draw(self, snapshot: Snapshot) -> None:
        tools, total = snapshot.view.tool_defs(), size(self.exact_text(snapshot))
        dialects = (look.option(d, d == self.dialect) for d in DIALECTS)
        sent = f"{snapshot.mode.name} sends {count(len(tools), 'tool')}: "
        figures = look.line(
            sent,
            (look.in_bytes(total), "bold"),
            (f" (≈{tokens(total):,} tokens) as compact JSON", look.MUTED),
        )
        self.top.update(Text("\n").join([look.line(("dialect ", look.MUTED), *dialects), figures]))
        self.page.show(self._provider() if self.desk.provider else self._rows(snapshot, tools))

    def follow(self, entry: Entry) -> None:
        self.redraw()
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
            yield look.line((f"… {len(tools) - _MOST:,} more; y copies them all", look.MUTED))
        entry = self.desk.selected
        dormant = (
            entry
            and entry.standing != "core"
            and entry.admitted
            and snapshot.view.tool(entry.label)
        )
        if dormant:
            yield from self._definition(
                dormant.definition(), f"dormant: {snapshot.mode.name} does not send this"
            )

    def _definition(self, tool: ToolDef, note: str) -> Iterator[Row | Text | None]:
        shape = in_dialect(tool, self.dialect)
        figure = look.line((look.in_bytes(size(compact(shape))), look.MUTED))
        yield None
        yield Row(look.heading(tool.name, note), figure, ("definition", tool.name))
        yield look.json_block(shape)

    def _modes(self, snapshot: Snapshot) -> Iterator[Row | Text]:
        modes = {clip(name, 12): matcher(mode.core) for name, mode in snapshot.plan.modes.items()}
        names = [entry.name for entry in snapshot.view.listed if entry.kind == "tool"]
        sent = sorted({name for is_core in modes.values() for name in filter(is_core, names)})
        width = min(max(map(len, sent), default=0), 30) + 8
        yield look.line(
            look.column(look.heading("sent in"), width), *((f"{m}  ", "bold") for m in modes)
        )
        for name in sent[:_MOST]:
            cells = (
                ("●".center(len(mode)) + "  ", "blue")
                if is_core(name)
                else ("·".center(len(mode)) + "  ", look.MUTED)
                for mode, is_core in modes.items()
            )
            yield Row(look.line(look.column(look.line(name), width), *cells), key=name)
        rest = count(len(names) - len(sent[:_MOST]), "other tool")
        yield look.line((f"{rest}{'' if sent[_MOST:] else ': dormant in every mode'}", look.MUTED))

    def _provider(self) -> Iterator[Row | Text | None]:
        desk = self.desk
        yield look.heading(
            f"Against the limits of {desk.provider}", "p goes to the next, then back"
        )
        found = [f for f in desk.findings if f.code.startswith("provider-")]
        yield None
        if desk.checked is None:
            yield look.line(("Checking…", look.MUTED))
        elif not found:
            yield look.line(
                ("✓ ", "green"), "Every admitted tool is within them, under its final name."
            )
        for finding in found[:_MOST] if desk.checked else ():
            yield Row(look.line(finding.message), lead=look.word(finding.severity, 9))
            yield field(
                "",
                look.line(
                    (desk.place(finding.file, finding.line), look.ACCENT),
                    "  ",
                    (finding.fix, look.MUTED),
                ),
            )
        if found[_MOST:]:
            yield look.line((f"… {len(found) - _MOST:,} more, in Findings", look.MUTED))
