"""The app: it lays out the screen, and routes keys and messages to the panes and controllers."""

import contextlib
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical
from textual.css.query import NoMatches
from textual.dom import NoScreen
from textual.reactive import Reactive, var
from textual.widget import MountError
from textual.widgets import Static

from shelfscope.app import styled, themes
from shelfscope.app.actions import actions
from shelfscope.app.bindings import Action, ExplainsKeys, refusal
from shelfscope.app.controllers import Controllers
from shelfscope.app.editor import edit
from shelfscope.app.frame.entry_list import EntryList
from shelfscope.app.frame.header import Header
from shelfscope.app.frame.navigation import KeyHints, PaneTabs
from shelfscope.app.idle_keys import IdleKeys
from shelfscope.app.keys import APP_KEYS, why_not_in_state
from shelfscope.app.messages import Edit, PutInConsole, Resume, Select
from shelfscope.app.panes import pane_class, pane_title
from shelfscope.app.panes.pane import Pane
from shelfscope.app.signals import exit_on_signals
from shelfscope.app.start import Start
from shelfscope.app.state import State
from shelfscope.app.tour import Tour
from shelfscope.base.errors import AxError
from shelfscope.base.log import log
from shelfscope.base.text import clip, size, visible
from shelfscope.catalog.search.model_files import Progress
from shelfscope.runs.recordings.folder import recordings_of
from shelfscope.sources.formats.toml_text import ConfigError

_MIN_WIDTH_WITH_LIST, _MIN_HEIGHT_FOR_ALL = 112, 34


def run_app(start: Start) -> int:
    """Return the exit status, or raise an AxError if an option in `start` is invalid."""
    app = Shelfscope(start)
    exit_on_signals(app)
    with contextlib.closing(app.controllers.workspace.live):
        error = app.run()
    if error:
        raise error
    return app.return_code or 0


class Shelfscope(ExplainsKeys, App[AxError | None]):
    """The entry list is beside the panes. On a narrow screen, only one of the two is shown."""

    TITLE = "shelfscope"
    CSS_PATH = sorted(Path(__file__).parent.rglob("*.tcss"))
    BINDINGS = APP_KEYS
    AUTO_FOCUS = None
    ansi_theme_dark = Reactive(themes.DARK_ANSI, init=False)
    ansi_theme_light = Reactive(themes.LIGHT_ANSI, init=False)
    state = var(State(), init=False)

    def __init__(self, start: Start) -> None:
        super().__init__()
        self.set_reactive(Shelfscope.state, State(start.paths, start.options, host=start.host))
        self.controllers = Controllers.create(start)
        self.list = EntryList(self.controllers.servers.connections, start.host_env)
        self.header = Header(self.controllers.workspace.live)
        self.banner, self.tabs = Static(id="banner"), PaneTabs(start.pane)
        self._idle_keys = IdleKeys(self)
        self.pane: Pane = pane_class(start.pane)(start.pane, self.controllers)
        self.panes = {start.pane: self.pane}
        self.tour = Tour(self.controllers, self.show_pane) if start.demo else None
        self.animation_level = "none"
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = themes.DARK.name

    def compose(self) -> ComposeResult:
        yield from self.controllers
        yield self.header
        yield self.banner
        yield Horizontal(self.list, Vertical(self.tabs, self.pane, id="panes"), id="body")
        if self.tour:
            yield self.tour
        yield KeyHints()

    def on_mount(self) -> None:
        self._fit_to_pane()
        self._fit_to_width(self.size.width)
        if self.pane.name != "resident":
            self.pane.take_focus()

    async def on_unmount(self) -> None:
        Progress.is_abandoned = bool(Progress.total)
        await self.controllers.servers.close()

    def _handle_exception(self, error: Exception) -> None:
        # Textual has no public hook for a crash.
        if self.return_code is not None and isinstance(error, NoScreen | NoMatches | MountError):
            # Once the app is told to exit, Textual mounts nothing, and takes widgets away.
            log.debug("work was cut short by the exit: %s", error)
            return
        log.error("the app failed", exc_info=error)
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        # Textual's own traceback prints local variables, which may hold keys and prompts.
        self.panic(Text(visible(traceback.format_exc())))

    def notify(self, message: str, **options: Any) -> None:
        """A message may hold text from a file or a server, so it is never read as markup."""
        options["markup"] = False
        super().notify(visible(clip(message, 600)), **options)

    def copy_to_clipboard(self, text: str) -> None:
        """Text from a file may hold half of a surrogate pair, which Textual cannot encode."""
        super().copy_to_clipboard(text.encode(errors="backslashreplace").decode())

    def watch_state(self, before: State, state: State) -> None:
        if state.snapshot and not before.snapshot:
            self.call_next(self._leave_an_empty_catalog)
        error = state.built.broken
        self.banner.display = error is not None
        if error:
            problem = (state.error_text(error), "bold")
            self.banner.update(
                styled.line(problem, f"  {error.recovery} Press e to open the file.")
            )
        self.tabs.update_labels(state)
        # Which keys work depends on the state.
        self.refresh_bindings()

    # The entry list.

    def on_resize(self, event: events.Resize) -> None:
        is_narrow = event.size.width < _MIN_WIDTH_WITH_LIST
        self.set_class(event.size.height < _MIN_HEIGHT_FOR_ALL, "short")
        if self.list.is_mounted and is_narrow != self.has_class("narrow"):
            self._fit_to_width(event.size.width)

    def _fit_to_width(self, width: int) -> None:
        self.set_class(width < _MIN_WIDTH_WITH_LIST, "narrow")
        self._show_list(width >= _MIN_WIDTH_WITH_LIST)

    def _show_list(self, shown: bool) -> None:
        self.set_class(not shown, "folded")
        if shown and not self.pane.has_own_list:
            # `focus()` is queued, so it would undo focus changes made by keys typed at start-up.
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
            self.controllers.servers.confirm_connect(event.server)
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
        """Show a pane, creating it on first use, and return it."""
        if name not in self.panes:
            self.panes[name] = pane_class(name)(name, self.controllers)
            await self.query_one("#panes").mount(self.panes[name])
        self.pane = self.panes[name]
        for pane in self.panes.values():
            pane.display = pane is self.pane
        self.tabs.active = name
        self._fit_to_pane()
        if self.has_class("narrow"):
            self.add_class("folded")
        if view:
            await self.pane.set_view(view)
        self.pane.state_changed()
        self.pane.take_focus()
        return self.pane

    async def _leave_an_empty_catalog(self) -> None:
        """A project that has recordings, and no skill or tool, opens on its runs."""
        is_as_opened = list(self.panes) == ["resident"] and not self._is_typing
        folder = self.controllers.hosts.host_env.folder
        if is_as_opened and self.state.is_catalog_empty and recordings_of(folder):
            await self.run_action("pane('runs')")

    def _title_of(self, pane: str) -> str:
        return pane_title(pane, self.state.host)

    def _fit_to_pane(self) -> None:
        self.set_class(self.pane.has_own_list, "own-list")
        self.header.is_above_runs = self.pane.name == "runs"

    async def on_tabs_tab_activated(self, event: PaneTabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active != self.pane.name:
            await self.action_pane(event.tabs.active)

    async def action_pane(self, name: str) -> None:
        await self.show_pane(name, "text")

    async def action_diff(self) -> None:
        await self.show_pane("resident", "text" if self.pane.view == "diff" else "diff")

    async def action_run_view(self, index: int) -> None:
        (await self.show_pane("runs")).run_view.action_next_view(index)

    async def action_try_again(self) -> None:
        (await self.show_pane("console")).action_try_again()

    async def on_put_in_console(self, event: PutInConsole) -> None:
        (await self.show_pane("console")).prompt.put(event.line)

    async def on_resume(self, event: Resume) -> None:
        (await self.show_pane("console")).resume(event.run)

    async def _perform(self, action: Action | None) -> None:
        if action is None:
            return
        binding, owner, pane, view = action
        if pane:
            await self.show_pane(pane, view)
        target = next(iter(self.query(owner.__name__)), None) if pane else self
        if target is None or not await self.run_action(binding.action, target):
            place = f"That command works {action.place}." if action.place else ""
            reason = refusal(target, binding) or place or "That command does not apply now."
            self._idle_keys.refuse(reason)

    # Keys.

    @property
    def _is_typing(self) -> bool:
        return self.focused is not None and self.focused.check_consume_key("slash", "/")

    async def on_event(self, event: events.Event) -> None:
        """Run a key's action before the next key is routed. Textual would wait for the key to
        bubble up, and by then a later one may have moved the focus."""
        if isinstance(event, events.InputEvent) and not self.screen_stack:
            # It was still queued when the app closed its screens.
            return
        is_new_key = isinstance(event, events.Key) and not event.is_forwarded
        if is_new_key and await self._handle_key(cast(events.Key, event)):
            return
        if isinstance(event, events.MouseDown) and not event.is_forwarded:
            # A notice that has just gone is still under the pointer, and Textual would crash on it.
            widget, _ = self.screen.get_widget_and_offset_at(event.x, event.y)
            if widget is not None and widget.parent is None:
                return
        is_new_click = isinstance(event, events.MouseUp) and not event.is_forwarded
        if is_new_click and self.tour:
            self.tour.take_click_beside_dialog(cast(events.MouseUp, event).screen_offset)
        await super().on_event(event)

    async def _handle_key(self, event: events.Key) -> bool:
        """Run the key's action, or say why it has none. False leaves the key to Textual."""
        key, is_typing = event.key, self._is_typing
        if is_typing and event.is_printable:
            return False
        if not self.screen.is_modal and self.return_code is None:
            is_beside_pane = self.list.has_focus_within and not self.has_class("narrow")
            self._idle_keys.handle(key, self.pane, may_focus_pane=is_beside_pane and not is_typing)
        bound = self.screen.active_bindings.get(key) if self.app_focus and not is_typing else None
        return bound is not None and await self.run_action(bound.binding.action, bound.node)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # Keys typed after `q` still arrive, and mounting a widget would then be an error.
        return self.return_code is None and not self.why_not(action, parameters)

    def why_not(self, action: str, parameters: tuple[object, ...]) -> str:
        if action == "edit" and isinstance(self.state.built.broken, ConfigError):
            return ""
        if action in ("list", "filter", "edit", "hashes") and self.pane.has_own_list:
            return "That key acts on the entry list, which is beside the other panes: press 1."
        if action == "edit" and not (self.list.server or self.list.entry):
            return "e edits the selected entry, and none is selected."
        if action == "filter" and self._is_typing:
            return "Press Esc to leave the input first."
        if action == "inspect" and not self.controllers.servers.connections.servers:
            return "No server is connected. Press c to connect one."
        if action == "try_again" and "console" not in self.panes:
            return "No message has been tried yet. Press 4, and type one in the Console."
        if action == "tour" and self.tour is None:
            return "There is no tour here. `shelfscope demo` starts one."
        return why_not_in_state(action, parameters, self.state)

    def action_host(self, index: int | None = None) -> None:
        self.controllers.hosts.switch_host(index)

    def action_ask(self) -> None:
        self.controllers.hosts.ask()

    def action_mode(self, index: int | None = None) -> None:
        self.controllers.workspace.switch_mode(index)

    def action_ceiling(self, direction: int) -> None:
        self.controllers.workspace.step_ceiling(direction)

    def action_building(self) -> None:
        self.controllers.workspace.choose_building()

    async def action_provider(self) -> None:
        self.controllers.workspace.next_provider()
        if self.pane.name != "findings":
            await self.show_pane("tools")

    def action_connect(self) -> None:
        self.controllers.servers.choose_and_connect(self.list.server)

    def action_inspect(self) -> None:
        self.controllers.servers.choose_and_inspect(self.list.server)

    def action_tour(self) -> None:
        if self.tour:
            self.tour.advance()

    def action_copy(self) -> None:
        text = self.state.snapshot and self.pane.exact_text(self.state.snapshot)
        if text:
            self.copy_to_clipboard(text)
            title = self._title_of(str(self.pane.name))
            self.notify(f"Copied {styled.in_bytes(size(text))} from {title}.")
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

    def action_hashes(self) -> None:
        self.state = replace(self.state, shows_hashes=not self.state.shows_hashes)

    def action_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def action_command_palette(self) -> None:
        from shelfscope.app.screens.palette import Palette

        if not self.screen.is_modal:
            self.push_screen(Palette(list(actions(self)), self._title_of), self._perform)

    def action_help(self) -> None:
        from shelfscope.app.screens.help import Help

        self.push_screen(Help(actions(self), str(self.pane.name), self._title_of))
