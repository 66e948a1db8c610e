"""The top line: the workspace, its mode, and how the watching goes."""

import os

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.live_app import StateView
from shelfscope.core.text import clip
from shelfscope.sources.findings import from_os


def _choice(title: str, is_chosen: bool, action: str) -> Text:
    return styled.clickable(styled.option(title, is_chosen), action)


class Header(StateView):
    """Its options can be clicked."""

    ALLOW_SELECT = False
    auto_links = False

    def on_mount(self) -> None:
        self._progress = self.set_interval(0.1, self.refresh)

    def state_changed(self) -> None:
        if self.state.snapshot or self.state.built.broken:
            self._progress.stop()
        self.refresh()

    def render(self) -> Text:
        snapshot, paths, width = self.state.snapshot, self.state.paths, self.size.width
        name = clip(from_os(os.path.basename(paths[0])), 24)
        left = styled.line((" shelfscope ", f"bold {styled.ACCENT}"), " ", name)
        if len(paths) > 1:
            left += f" +{len(paths) - 1}"
        status = self._status(brief=width < 110)
        if snapshot:
            if snapshot.plan.building:
                building = styled.line(
                    " / ", clip(snapshot.plan.building, 16), (" ▾", styled.MUTED)
                )
                left += styled.clickable(building, "app.building")
            modes = [
                _choice(mode, mode == snapshot.mode.name, f"app.mode({n})")
                for n, mode in enumerate(snapshot.plan.modes)
            ]
            if left.cell_len + status.cell_len + sum(m.cell_len for m in modes) + 9 > width:
                modes = [_choice(snapshot.mode.name, True, "app.mode")]
            left += styled.line(("   mode ", styled.MUTED), *modes)
        return styled.spread(left, status, width - 1)

    def _status(self, brief: bool) -> Text:
        built = self.state.built
        if built.broken and built.snapshot:
            return styled.line(("✗ stale: bad configuration", "bold red"))
        if built.broken:
            return styled.line(("✗ not open: bad configuration", "bold red"))
        if built.snapshot is None:
            return styled.line(
                (f"◌ reading… {self.live_app.workspace.paths_seen:,} paths", "yellow")
            )
        if built.degraded and brief:
            return styled.line(("▲ degraded: polling", "yellow"))
        if built.degraded:
            return styled.line((f"▲ degraded: {built.degraded}; polling", "yellow"))
        return styled.line(
            ("● watching", "green"), (f" · {max(built.took_ms, 1):,.0f} ms", styled.MUTED)
        )
