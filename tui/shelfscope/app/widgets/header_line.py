"""What the top line says: the workspace, its mode, and how the watching goes."""

import os
from collections.abc import Sequence

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.state import State
from shelfscope.core.text import clip
from shelfscope.hosts import registry
from shelfscope.sources.findings import from_os


def _switch(action: str, titles: Sequence[str], at: int, room: int) -> Text:
    """Every option if there is room, and otherwise the chosen one."""
    options = [
        styled.clickable(styled.option(t, n == at), f"app.{action}({n})")
        for n, t in enumerate(titles)
    ]
    if sum(option.cell_len for option in options) + 2 > room:
        options = [styled.clickable(styled.option(f"{titles[at]} ▾", True), f"app.{action}")]
    return styled.line("  ", *options)


def header_line(state: State, width: int, paths_seen: int, has_switches: bool = False) -> Text:
    """`paths_seen` is how far the first reading has come."""
    snapshot, paths = state.snapshot, state.paths
    name = clip(from_os(os.path.basename(paths[0])), 24 if width >= 110 else 14)
    left = styled.line((" shelfscope ", f"bold {styled.ACCENT}"), name)
    if len(paths) > 1:
        left += f" +{len(paths) - 1}"
    status = _status(state, paths_seen, brief=width < 110)
    if snapshot:
        if snapshot.plan.building:
            building = styled.line(" / ", clip(snapshot.plan.building, 16), (" ▾", styled.MUTED))
            left += styled.clickable(building, "app.building")
        if snapshot.plan.building or snapshot.view.namespaces:
            left += styled.muted(f"  rules {snapshot.view.settings.rules}")
    if snapshot and has_switches:
        room = width - 3 - left.cell_len - status.cell_len
        modes = Text()
        if not state.host:
            names = list(snapshot.plan.modes)
            modes = _switch("mode", names, names.index(snapshot.mode.name), room - 20)
        hosts = [None, *registry.names()]
        titles = [registry.title(name) if name else "Catalog" for name in hosts]
        left += _switch("host", titles, hosts.index(state.host), room - modes.cell_len) + modes
    return styled.spread(left, status, width - 1)


def _status(state: State, paths_seen: int, brief: bool) -> Text:
    built = state.built
    if built.broken and built.snapshot:
        return styled.line(("✗ stale: bad configuration", "bold red"))
    if built.broken:
        return styled.line(("✗ not open: bad configuration", "bold red"))
    if built.snapshot is None:
        return styled.line((f"◌ reading… {paths_seen:,} paths", "yellow"))
    if state.is_asking:
        return styled.line(("◌ asking…", "yellow"))
    host = state.under_host
    polling = ("▲ polling  " if built.degraded else "", "yellow")
    if host and host.seconds:
        return styled.line(
            polling,
            (f"● {host.context.provenance}", "green"),
            styled.muted(f", {host.seconds:.1f} s"),
        )
    if host:
        return styled.line(
            polling, ("◐ predicted", "yellow"), styled.muted(f", rules of {host.context.version}")
        )
    if built.degraded and brief:
        return styled.line(("▲ degraded: polling", "yellow"))
    if built.degraded:
        return styled.line((f"▲ degraded: {built.degraded}; polling", "yellow"))
    return styled.line(
        ("● watching", "green"), (f" · {max(built.took_ms, 1):,.0f} ms", styled.MUTED)
    )
