"""The three one-line bars: the header, the tabs and the keys."""

import os

from rich.text import Text
from textual.widget import Widget

from shelfscope.app import look
from shelfscope.app.desk import PANES, Desk
from shelfscope.app.lines import clickable
from shelfscope.core.text import clip
from shelfscope.sources.findings import from_os


class Bar(Widget):
    ALLOW_SELECT = False
    auto_links = False

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk


def _choice(title: str, is_chosen: bool, action: str) -> Text:
    return clickable(look.option(title, is_chosen), action)


class Header(Bar):
    def render(self) -> Text:
        snapshot, width = self.desk.snapshot, self.size.width
        name = from_os(os.path.basename(self.desk.paths[0]))
        more = f" +{len(self.desk.paths) - 1}" if self.desk.paths[1:] else ""
        left = look.line((" shelfscope ", f"bold {look.ACCENT}"), " ", clip(name, 24), more)
        status = self._status(brief=width < 110)
        if snapshot:
            if snapshot.plan.building:
                building = look.line(" / ", clip(snapshot.plan.building, 16), (" ▾", look.MUTED))
                left += clickable(building, "app.building")
            modes = [
                _choice(mode, mode == snapshot.mode.name, f"app.mode({n})")
                for n, mode in enumerate(snapshot.plan.modes)
            ]
            if left.cell_len + status.cell_len + sum(m.cell_len for m in modes) + 9 > width:
                modes = [_choice(snapshot.mode.name, True, "app.mode")]
            left += look.line(("   mode ", look.MUTED), *modes)
        return look.spread(left, status, width - 1)

    def _status(self, brief: bool) -> Text:
        built = self.desk.built
        if built.broken:
            what = "stale" if built.snapshot else "not open"
            return look.line(
                (
                    f"✗ {what}: {'bad config' if brief else 'the configuration is broken'}",
                    "bold red",
                )
            )
        if built.snapshot is None:
            return look.line((f"◌ reading… {self.desk.session.paths_seen:,} paths", "yellow"))
        if built.degraded:
            return look.line(
                (f"▲ degraded: {'' if brief else built.degraded + '; '}polling", "yellow")
            )
        took = f" · {'' if brief else 'rebuilt in '}{max(built.took_ms, 1):,.0f} ms"
        return look.line(("● watching", "green"), (took, look.MUTED))


class Tabs(Bar):
    active = PANES[0]

    def render(self) -> Text:
        text = look.line(" ")
        for number, name in enumerate(PANES, 1):
            title = f"{number} {name.title()}"
            if name == "findings" and (findings := self.desk.findings):
                title += f" ({len(findings):,}{'!' if findings[0].severity == 'error' else ''})"
            text += _choice(title, name == self.active, f"app.pane('{name}')")
        return text


class Keys(Bar):
    """The keys that work now, the nearest first. Those that do not fit are still under help."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Text:
        hints: dict[str, Text] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.description not in hints:
                name = "+ -" if binding.key == "plus" else self.app.get_key_display(binding)
                key = look.line(
                    (
                        f" {name} ",
                        f"bold {look.ACCENT}",
                    )
                )
                hint = look.line(key, binding.description, " ")
                hints[binding.description] = clickable(hint, f"app.simulate_key({binding.key!r})")
        last = look.line(*(hints.pop(name) for name in ("back", "help", "quit") if name in hints))
        text = Text(end="")
        for hint in hints.values():
            if text.cell_len + hint.cell_len + last.cell_len <= self.size.width:
                text += hint
        return text + last
