"""The app: it lays out the screen, hands each rebuild to the panes, and routes the keys."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.command import Provider
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widgets import Static

from shelfscope.app import actions, look
from shelfscope.app.bars import Bar, Header, Keys, Tabs
from shelfscope.app.catalog import CatalogList
from shelfscope.app.desk import PANES, Desk, Edit, Pane, Resume, Select, Try
from shelfscope.app.keys import APP_KEYS, MOVE_FOCUS
from shelfscope.app.resident import ResidentPane
from shelfscope.core.errors import AxError
from shelfscope.core.text import clip, size, visible
from shelfscope.live.workspace import Built, Checked, Crashed, LiveWorkspace
from shelfscope.mcp.connections import Connections
from shelfscope.prompts.provider_rules import PROVIDERS
from shelfscope.sources.config import least_ceiling
from shelfscope.sources.snapshot import Options
from shelfscope.sources.tomltext import ConfigError

_NARROW = 112


def _commands() -> type[Provider]:
    from shelfscope.app.help import Commands

    return Commands


@dataclass
class News(Message):
    """From the session's threads."""

    what: Built | Checked | Crashed


class Shelfscope(App[AxError | None]):
    """Returns an error if an option given at the start cannot be met."""

    TITLE = "shelfscope"
    CSS_PATH = sorted(Path(__file__).parent.glob("*.tcss"))
    BINDINGS = APP_KEYS
    COMMANDS = {_commands}
    AUTO_FOCUS = None

    def __init__(
        self,
        paths: tuple[str, ...],
        options: Options,
        building: str | None = None,
        connect: bool = False,
    ) -> None:
        super().__init__()
        session = LiveWorkspace(
            paths, options, building, lambda what: self.post_message(News(what))
        )
        self.desk = Desk(paths, session, Connections(self._servers_changed))
        self.list, self.banner = CatalogList(self.desk), Static(id="banner")
        self.resident = ResidentPane(self.desk, PANES[0])
        self.panes: dict[str, Pane] = {PANES[0]: self.resident}
        self.pane: Pane = self.resident
        self._bars: list[Bar] = [Header(self.desk), Keys(self.desk)]
        self._tabs = Tabs(self.desk)
        self._options, self._connect_at_start = options, connect
        self._followed: dict[Pane, object] = {}
        self.register_theme(look.DARK)
        self.register_theme(look.LIGHT)
        # Assigning these would parse the stylesheets once more before the first frame.
        self.set_reactive(App.ansi_theme_dark, look.DARK_ANSI)
        self.set_reactive(App.ansi_theme_light, look.LIGHT_ANSI)
        self.theme = look.DARK.name

    def compose(self) -> ComposeResult:
        yield self._bars[0]
        yield self.banner
        with Horizontal(id="body"):
            yield self.list
            yield Vertical(self._tabs, self.resident, id="panes")
        yield self._bars[1]

    def on_mount(self) -> None:
        self._fold(self.size.width)
        self._progress = self.set_interval(0.1, self._bars[0].refresh)
        self.call_after_refresh(self.desk.session.start)

    async def on_unmount(self) -> None:
        await self.desk.connections.aclose()
        self.desk.session.close()
        if "store" in vars(self.desk):
            self.desk.store.close()

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(visible(clip(message, 600)), **options)

    # The list beside the panes, or on a narrow screen instead of them.

    def on_resize(self, event: events.Resize) -> None:
        if (
            self.is_running
            and self.list.is_mounted
            and (event.size.width < _NARROW) != self.has_class("narrow")
        ):
            self._fold(event.size.width)

    def _fold(self, width: int) -> None:
        self.set_class(width < _NARROW, "narrow")
        self._show_list(width >= _NARROW)

    def _show_list(self, shown: bool) -> None:
        self.set_class(not shown, "folded")
        if shown:
            self.list.picker.focus()
        else:
            self.pane.take_focus()

    def action_list(self) -> None:
        self._show_list(self.has_class("folded"))

    async def action_filter(self) -> None:
        self.remove_class("folded")
        await self.list.start_filter()

    def on_catalog_list_done(self, event: CatalogList.Done) -> None:
        if event.server:
            actions.offer_server(self, self.desk, event.server)
        elif self.has_class("narrow"):
            self._show_list(False)
        else:
            self.pane.take_focus()

    def on_catalog_list_changed(self) -> None:
        self._follow()

    def on_select(self, event: Select) -> None:
        self.list.select(event.label)

    # Rebuilds.

    def on_news(self, news: News) -> None:
        match news.what:
            case Crashed(error):
                self.notify(f"shelfscope failed to rebuild: {error!r}", severity="error")
            case Checked() as checked:
                self.desk.take_report(checked)
            case Built(snapshot=None, broken=AxError() as error) if not isinstance(
                error, ConfigError
            ):
                self.exit(error)
            case Built() as built:
                self._take(built)
        self._draw()

    def _take(self, built: Built) -> None:
        self.desk.built = built
        if built.snapshot or built.broken:
            self._progress.stop()
        self.banner.display = built.broken is not None
        if error := built.broken:
            self.banner.update(
                look.line((self.desk.trouble(error), "bold"), f"  {error.recovery} e opens it.")
            )
        if snapshot := built.snapshot:
            if self._options.mode not in snapshot.plan.modes:
                self._options = snapshot.options
            servers = snapshot.plan.servers
            # A server whose row has changed is another program, which the user has not seen.
            if changed := [
                n
                for n, server in self.desk.connections.servers.items()
                if not server.spec.is_same_server(servers.get(n))
            ]:
                self.run_worker(self.desk.connections.disconnect(*changed))
            if self._connect_at_start:
                self._connect_at_start = False
                self.run_worker(self.desk.connections.connect(*servers.values()))

    def _servers_changed(self) -> None:
        self.desk.session.set_live(self.desk.connections.live())
        self.call_later(self._draw)

    def _draw(self) -> None:
        if snapshot := self.desk.snapshot:
            self.list.draw(snapshot)
            self.pane.draw(snapshot)
            self._follow()
        for bar in (*self._bars, self._tabs):
            bar.refresh()

    def _follow(self) -> None:
        entry = self.desk.selected
        if entry and self._followed.get(self.pane) != (key := (entry.label, entry.file)):
            self._followed[self.pane] = key
            self.pane.follow(entry)

    # Panes.

    async def show_pane(self, name: str, view: str | None = None) -> Any:
        if name not in self.panes:
            module = importlib.import_module(f"shelfscope.app.{name}")
            self.panes[name] = getattr(module, f"{name.title()}Pane")(self.desk, name)
            await self._tabs.query_ancestor(Vertical).mount(self.panes[name])
        self.pane, self._tabs.active = self.panes[name], name
        for pane in self.panes.values():
            pane.display = pane is self.pane
        if self.has_class("narrow"):
            self.add_class("folded")
        if view:
            await self.resident.set_view(view)
        self._draw()
        self.pane.take_focus()
        return self.pane

    async def action_pane(self, name: str) -> None:
        await self.show_pane(name, "text" if name == PANES[0] else None)

    async def action_view(self, view: str) -> None:
        is_shown = self.pane is self.resident and self.resident.view == view
        await self.show_pane(PANES[0], "text" if is_shown else view)

    async def on_try(self, event: Try) -> None:
        (await self.show_pane("console")).prompt.put(event.line)

    async def on_resume(self, event: Resume) -> None:
        await (await self.show_pane("console")).resume(event.run)

    # The other keys.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in MOVE_FOCUS:
            is_typing = self.focused is not None and self.focused.check_consume_key("slash", "/")
            return not self.screen.is_modal and not (action == "filter" and is_typing)
        if (action, parameters) == ("ceiling", (0,)):
            return self._options.ceiling is not None
        plan = self.desk.snapshot.plan if self.desk.snapshot else None
        return action != "building" or bool(plan and plan.building)

    def _set(self, options: Options) -> None:
        self._options = options
        self.desk.session.set_options(options)
        self.refresh_bindings()

    def action_mode(self, at: int | None = None) -> None:
        if snapshot := self.desk.snapshot:
            names = list(snapshot.plan.modes)
            at = names.index(self._options.mode) + 1 if at is None else at
            self._set(self._options._replace(mode=names[at % len(names)]))

    def action_ceiling(self, way: int) -> None:
        if snapshot := self.desk.snapshot:
            settings = snapshot.plan.settings
            now = self._options.ceiling or settings.ceiling
            # Steps grow with the ceiling, and going down retraces the way up.
            step = max(128, 1 << max((now + min(way, 0)).bit_length() - 4, 0))
            ceiling = max(now + way * step, least_ceiling(settings)) if way else None
            self._set(self._options._replace(ceiling=ceiling))

    async def action_provider(self) -> None:
        cycle = (*PROVIDERS, None)
        self.desk.set_provider(cycle[(cycle.index(self.desk.provider) + 1) % len(cycle)])
        await self.show_pane("findings" if self.pane.id == "findings" else "tools")

    def action_copy(self) -> None:
        if text := self.pane.exact_text(self.desk.snapshot) if self.desk.snapshot else "":
            self.copy_to_clipboard(text.encode(errors="backslashreplace").decode())
            self.notify(f"Copied {look.in_bytes(size(text))} from {str(self.pane.id).title()}.")
        else:
            self.notify("There is nothing here to copy yet.", severity="warning")

    def action_edit(self) -> None:
        broken = self.desk.built.broken
        if (
            place := broken.finding
            if isinstance(broken, ConfigError)
            else self.list.server or self.desk.selected
        ):
            actions.edit(self, place.file, place.line)

    def on_edit(self, event: Edit) -> None:
        actions.edit(self, event.file, event.line)

    def action_connect(self) -> None:
        if self.list.server:
            actions.offer_server(self, self.desk, self.list.server)
        else:
            actions.choose_server(self, self.desk)

    def action_building(self) -> None:
        actions.choose_building(self, self.desk)

    def action_theme(self) -> None:
        self.theme = (look.LIGHT if self.current_theme.dark else look.DARK).name

    def action_help(self) -> None:
        from shelfscope.app.help import Help

        self.push_screen(Help())
