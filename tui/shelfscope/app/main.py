"""The app: it lays out the screen, and routes keys and requests to the panes."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, ComposeResult
from textual.command import Provider
from textual.containers import Horizontal, Vertical
from textual.reactive import Reactive
from textual.widgets import Static

from shelfscope.app import palettes, styled, themes
from shelfscope.app.editor import edit
from shelfscope.app.first_reading import FirstReading
from shelfscope.app.host_app import HostApp
from shelfscope.app.keys import APP_KEYS
from shelfscope.app.messages import Edit, Resume, Select, Try
from shelfscope.app.panes import PANES, pane_class
from shelfscope.app.panes.pane import Pane
from shelfscope.app.rows import LEAST_WIDTH_WITH_LIST
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.servers import choose_server, inspect_server, offer_server
from shelfscope.app.widgets.entry_list import EntryList
from shelfscope.app.widgets.header import Header
from shelfscope.core.jsontext import Record
from shelfscope.core.text import size
from shelfscope.prompts.provider_rules import PROVIDERS
from shelfscope.sources.formats.toml_text import ConfigError

if TYPE_CHECKING:
    from shelfscope.app.actions import Perform
    from shelfscope.app.widgets.navigation import PaneTabs

# Making them while files are read would put the content off by half as long again.
_MOST_SECONDS_WITHOUT_TABS = 2.0


def _commands() -> type[Provider]:
    from shelfscope.app.actions import Commands

    return Commands


class Shelfscope(HostApp):
    """The list stands beside the panes, or on a narrow screen instead of them."""

    TITLE = "shelfscope"
    CSS_PATH = sorted(Path(__file__).parent.rglob("*.tcss"))
    BINDINGS = APP_KEYS
    COMMANDS = {_commands}
    AUTO_FOCUS = None
    ansi_theme_dark = Reactive(palettes.DARK.named, init=False)
    ansi_theme_light = Reactive(palettes.LIGHT.named, init=False)

    def __init__(self, reading: FirstReading) -> None:
        super().__init__(reading)
        self.list, self.banner = EntryList(), Static(id="banner")
        self.pane: Pane = pane_class(PANES[0], bool(self.state.host))(PANES[0])
        self.panes = {type(self.pane): self.pane}
        self._tabs: PaneTabs | None = None
        self.animation_level = "none"
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        # Assigning it would parse the stylesheets once more before the first frame.
        self.set_reactive(App.theme, themes.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())

    def compose(self) -> ComposeResult:
        yield Header()
        yield self.banner
        with Horizontal(id="body"):
            yield self.list
            yield Vertical(Vertical(id="tabs"), self.pane, id="panes")
        yield Vertical(id="hints")

    def on_mount(self) -> None:
        self._fold(self.size.width)
        self.call_after_refresh(self._after_the_first_frame)

    @property
    def _is_leaving(self) -> bool:
        """What was queued before `q` still runs, and mounting a widget would then be an error."""
        return self.return_code is not None

    async def _after_the_first_frame(self) -> None:
        if self._is_leaving:
            return
        self.is_laid_out = True
        self.screen.refresh()
        self.read_the_files()
        if self.reading.start.pane:
            await self.show_pane(self.reading.start.pane)
        self.watch_state()
        self.set_timer(_MOST_SECONDS_WITHOUT_TABS, self._add_navigation)

    async def _add_navigation(self) -> None:
        """The content comes first: tabs, key hints and the host switch take as long again."""
        from shelfscope.app.widgets.navigation import KeyHints, PaneTabs

        if self._tabs or self._is_leaving:
            return
        self._tabs = PaneTabs(PANES, str(self.pane.name))
        screen = self.screen_stack[0]
        screen.query_one(Header).show_switches()
        tabs_mounted = screen.query_one("#tabs").mount(self._tabs)
        hints_mounted = screen.query_one("#hints").mount(KeyHints())
        await tabs_mounted
        await hints_mounted
        self.is_drawn.set()
        self._tabs.active = str(self.pane.name)
        self.refresh_bindings()
        self.watch_state()

    def watch_state(self) -> None:
        error = self.state.built.broken
        self.banner.display = error is not None
        if error:
            trouble = (self.state.trouble(error), "bold")
            self.banner.update(styled.line(trouble, f"  {error.recovery} e opens it."))
        if self._tabs and self._tabs.is_mounted:
            self._tabs.count_findings(self.state.findings)
        elif error or self.state.snapshot:
            self.call_after_refresh(self._add_navigation)

    # The list.

    def on_resize(self, event: events.Resize) -> None:
        is_narrow = event.size.width < LEAST_WIDTH_WITH_LIST
        if self.list.is_mounted and is_narrow != self.has_class("narrow"):
            self._fold(event.size.width)

    def _fold(self, width: int) -> None:
        self.set_class(width < LEAST_WIDTH_WITH_LIST, "narrow")
        self._show_list(width >= LEAST_WIDTH_WITH_LIST)

    def _show_list(self, shown: bool) -> None:
        self.set_class(not shown, "folded")
        if shown:
            # `focus()` would wait behind keys typed during the start, and undo their moves.
            self.list.screen.set_focus(self.list.picker)
        else:
            self.pane.take_focus()

    def action_list(self) -> None:
        self._show_list(self.has_class("folded"))

    async def action_filter(self) -> None:
        self.remove_class("folded")
        await self.list.start_filter()

    def on_entry_list_done(self, event: EntryList.Done) -> None:
        if event.server:
            offer_server(self, event.server)
        elif self.has_class("narrow"):
            self._show_list(False)
        else:
            self.pane.take_focus()

    def on_entry_list_changed(self, event: EntryList.Changed) -> None:
        if event.entry != self.state.selected:
            self.state = replace(self.state, selected=event.entry)

    def on_select(self, event: Select) -> None:
        self.list.select(event.label)

    # The panes.

    async def show_pane(self, name: str, view: str = "") -> Any:
        kind = pane_class(name, bool(self.state.host))
        if kind not in self.panes:
            self.panes[kind] = kind(name)
            await self.query_one("#panes").mount(self.panes[kind])
        self.pane = self.panes[kind]
        for pane in self.panes.values():
            pane.display = pane is self.pane
        if self._tabs and self._tabs.is_mounted:
            self._tabs.active = name
        if self.has_class("narrow"):
            self.add_class("folded")
        if view:
            await self.pane.set_view(view)
        self.pane.state_changed()
        self.pane.take_focus()
        return self.pane

    async def set_host(self, name: str | None) -> None:
        await super().set_host(name)
        was_in_the_list = self.list.has_focus_within
        await self.show_pane(str(self.pane.name), getattr(self.pane, "view", ""))
        if was_in_the_list:
            self._show_list(True)

    async def on_tabs_tab_activated(self, event: "PaneTabs.TabActivated") -> None:
        if event.tab.id == event.tabs.active != self.pane.name:
            await self.action_pane(event.tabs.active)

    async def action_pane(self, name: str) -> None:
        await self.show_pane(name, "text")

    async def action_view(self, view: str) -> None:
        if self.pane.has_class(f"view-{view}"):
            view = "text"
        await self.show_pane(PANES[0], view)

    async def on_try(self, event: Try) -> None:
        (await self.show_pane("console")).prompt.put(event.line)

    async def on_resume(self, event: Resume) -> None:
        (await self.show_pane("console")).resume(event.run)

    async def on_perform(self, event: "Perform") -> None:
        binding, owner, pane, view = event.action
        if pane:
            await self.show_pane(pane, view)
        target = self.query_one(owner.__name__) if pane else self
        if not await self.run_action(binding.action, target):
            self.notify("That does not apply just now.", severity="warning")

    # The other keys.

    @property
    def _is_typing(self) -> bool:
        return self.focused is not None and self.focused.check_consume_key("slash", "/")

    async def on_event(self, event: events.Event) -> None:
        """Run a key's action before the next key is routed. Textual would wait for the key to
        bubble up, and by then a later one may have moved the focus."""
        if isinstance(event, events.Key) and not event.is_forwarded and not self._is_typing:
            bound = self.screen.active_bindings.get(event.key) if self.app_focus else None
            if bound and await self.run_action(bound.binding.action, bound.node):
                return
        await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._is_leaving:
            return False
        if action == "filter":
            return not self._is_typing
        if (action, parameters) == ("ceiling", (0,)):
            return self.state.options.ceiling is not None and not self.state.host
        if action in ("ask", "mode", "ceiling", "provider"):
            return (action == "ask") == bool(self.state.host)
        if action == "building":
            return bool(self.state.snapshot and self.state.snapshot.plan.building)
        return True

    def action_mode(self, at: int | None = None) -> None:
        snapshot, options = self.state.snapshot, self.state.options
        if snapshot:
            names = list(snapshot.plan.modes)
            if at is None:
                at = names.index(options.mode) + 1
            self.set_options(options._replace(mode=names[at % len(names)]))

    def action_ceiling(self, way: int) -> None:
        snapshot, options = self.state.snapshot, self.state.options
        if snapshot is None:
            return
        settings = snapshot.plan.settings
        now = options.ceiling or settings.ceiling
        # Steps grow with the ceiling, and going down retraces the way up.
        step = max(128, 1 << max((now + min(way, 0)).bit_length() - 4, 0))
        ceiling: int | None = max(now + way * step, settings.least_ceiling)
        if way == 0 or ceiling == settings.ceiling:
            # However it came back, the ceiling is the configuration's again, and follows its edits.
            ceiling = None
        self.set_options(options._replace(ceiling=ceiling))

    async def action_provider(self) -> None:
        cycle = (*PROVIDERS, None)
        self.set_provider(cycle[(cycle.index(self.state.provider) + 1) % len(cycle)])
        if self.pane.name != "findings":
            await self.show_pane("tools")

    def action_copy(self) -> None:
        text = self.state.snapshot and self.pane.exact_text(self.state.snapshot)
        if text:
            self.copy_to_clipboard(text.encode(errors="backslashreplace").decode())
            self.notify(f"Copied {styled.in_bytes(size(text))} from {str(self.pane.name).title()}.")
        else:
            self.notify("There is nothing here to copy yet.", severity="warning")

    def action_edit(self) -> None:
        broken, chosen = self.state.built.broken, self.list.server or self.list.entry
        if isinstance(broken, ConfigError):
            edit(self, broken.finding.file, broken.finding.line)
        elif chosen:
            edit(self, chosen.file, chosen.line)

    def on_edit(self, event: Edit) -> None:
        edit(self, event.file, event.line)

    def action_connect(self) -> None:
        if self.list.server:
            offer_server(self, self.list.server)
        else:
            choose_server(self)

    async def ask_the_user(self, label: str, message: str, schema: Record) -> Record | None:
        from shelfscope.app.screens.question import Question

        answered: asyncio.Future[Record | None] = asyncio.get_running_loop().create_future()

        def take(answer: Record | None) -> None:
            if not answered.done():
                answered.set_result(answer)

        self.call_later(self.push_screen, Question(label, message, schema), take)
        return await answered

    def action_hashes(self) -> None:
        self.state = replace(self.state, shows_hashes=not self.state.shows_hashes)
        self.list.draw_detail()

    def action_inspect(self) -> None:
        inspect_server(self, self.list.server)

    def action_building(self) -> None:
        assert self.state.snapshot
        plan = self.state.snapshot.plan

        def chosen(at: int | None) -> None:
            if at is not None:
                self.workspace.set_building(plan.buildings[at])

        at = plan.buildings.index(plan.building)
        self.push_screen(Choice("Which building?", plan.buildings, at=at), chosen)

    def action_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def action_command_palette(self) -> None:
        from shelfscope.app.screens.palette import Palette

        if not isinstance(self.screen, Palette):
            self.push_screen(Palette())

    def action_help(self) -> None:
        from shelfscope.app.actions import actions
        from shelfscope.app.screens.help import Help

        self.push_screen(Help((action.pane, action.binding) for action in actions(self)))
