"""The top line: the workspace, the host and mode switches, and the status."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from textual.reactive import reactive

from shelfscope.app import styled
from shelfscope.app.widgets.state_view import StateView
from shelfscope.base.findings import Severity, from_os
from shelfscope.base.text import clip, count
from shelfscope.hosts import registry
from shelfscope.live.workspace import LiveWorkspace

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder


def _switch(action: str, titles: Sequence[str], chosen: int, width: int) -> Text:
    """Every option if they fit in `width`, and otherwise only the chosen one."""
    options = [
        styled.clickable(styled.option(title, n == chosen), f"app.{action}({n})")
        for n, title in enumerate(titles)
    ]
    if sum(option.cell_len for option in options) + 2 > width:
        options = [styled.clickable(styled.option(f"{titles[chosen]} ▾", True), f"app.{action}")]
    return styled.line("  ", *options)


class Header(StateView):
    """The switches can be clicked."""

    ALLOW_SELECT = False
    auto_links = False
    # A run is a record of what was sent, so the header must not call it predicted.
    is_above_runs = reactive(False)

    def __init__(self, live: LiveWorkspace) -> None:
        super().__init__()
        self._live = live

    def on_mount(self) -> None:
        self._progress_timer = self.set_interval(0.1, self.refresh)

    def state_changed(self) -> None:
        if self.state.snapshot or self.state.built.broken:
            self._progress_timer.stop()
        self.refresh()

    def render(self) -> Text:
        state, snapshot, width = self.state, self.state.snapshot, self.size.width
        is_narrow = width < 110
        name = clip(from_os(os.path.basename(state.paths[0])), 14 if is_narrow else 24)
        left = styled.line((" shelfscope ", f"bold {styled.ACCENT}"), name)
        if len(state.paths) > 1:
            left += f" and {len(state.paths) - 1} more"
        status = self._status(is_narrow)
        if snapshot:
            if snapshot.plan.building:
                building = styled.line(" / ", clip(snapshot.plan.building, 16), styled.muted(" ▾"))
                left += styled.clickable(building, "app.building")
            if snapshot.plan.building or snapshot.view.namespaces:
                left += styled.muted(f"  rules {snapshot.view.settings.rules}")
            free, modes = width - 3 - left.cell_len - status.cell_len, Text()
            if not state.host:
                names = list(snapshot.plan.modes)
                modes = _switch("mode", names, names.index(snapshot.mode.name), free - 20)
            hosts = [None, *registry.names()]
            titles = [registry.title(name) if name else "Catalog" for name in hosts]
            left += _switch("host", titles, hosts.index(state.host), free - modes.cell_len) + modes
        return styled.spread(left, status, width - 1)

    def _status(self, is_narrow: bool) -> Text:
        built = self.state.built
        if built.broken:
            effect = "out of date" if built.snapshot else "not open"
            return styled.line((f"✗ {effect}: bad configuration", "bold red"))
        if built.snapshot is None:
            return styled.line((f"◌ reading… {self._live.paths_seen:,} paths", "yellow"))
        if self.state.is_asking:
            return styled.line(("◌ asking the host…", "yellow"))
        host = self.state.under_host
        findings = host.findings if host else built.snapshot.findings
        bad_files = {finding.file for finding in findings if finding.severity is Severity.ERROR}
        notices = []
        if bad_files:
            notices.append(
                styled.line((f"✗ errors in {count(len(bad_files), 'file')}", "bold red"))
            )
        if built.degraded:
            cause = "" if is_narrow else f"{built.degraded}; "
            notices.append(styled.line((f"▲ {cause}polling for saves", "yellow")))
        if host and not self.is_above_runs:
            # Beside another notice there is no space for the detail.
            notices.append(_evidence(host, is_brief=is_narrow or bool(notices)))
        return Text("  ").join(notices) or styled.line(("● watching files", "green"))


def _evidence(host: "HostBuilder", is_brief: bool) -> Text:
    """Whether the host's prompt was seen or is only predicted."""
    if host.capture:
        text = styled.line((f"● {host.context.provenance}", "green"))
        detail = f" in {host.capture.seconds:.1f} s"
    else:
        text = styled.line(("◐ predicted", "yellow"))
        detail = f" by the rules of {host.context.version}"
    return text if is_brief else text + styled.muted(detail)
