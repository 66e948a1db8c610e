"""What the app opens on, and the first reading of it."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from shelfscope.app.state import State
from shelfscope.live.workspace import LiveWorkspace
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import Options

if TYPE_CHECKING:
    from shelfscope.hosts.environment import HostEnvironment

LIKELIEST = "?"


class Start(NamedTuple):
    """`host` is a name or LIKELIEST. `demo` holds the demo's project and HOME for the hosts."""

    paths: tuple[str, ...]
    options: Options
    building: str | None = None
    connect: bool = False
    host: str | None = None
    pane: str = ""
    demo: str | None = None


class FirstReading:
    """It starts at once, on a thread. The app goes on with `workspace` when `outcome` is done."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.workspace = LiveWorkspace(start.paths, start.options, start.building)
        self._unread = State(start.paths, start.options)
        reader = ThreadPoolExecutor(1)
        self.outcome = reader.submit(self._read)
        reader.shutdown(wait=False)

    @property
    def state(self) -> State:
        """An empty one, until the reading has succeeded."""
        if self.outcome.done() and not self.outcome.exception():
            return self.outcome.result()
        return self._unread

    @cached_property
    def host_env(self) -> "HostEnvironment":
        from shelfscope.hosts.environment import HostEnvironment, project_of

        first, demo = self.start.paths[0], self.start.demo
        if demo:
            folder = os.path.join(demo, "shop")
            env = {"HOME": os.path.join(demo, "home"), "PATH": os.environ.get("PATH", "")}
        else:
            folder = project_of(first if os.path.isdir(first) else os.path.dirname(first))
            env = dict(os.environ)
        return HostEnvironment(os.path.realpath(folder), FileCache(), env)

    def close(self) -> None:
        self.workspace.close()

    def _read(self) -> State:
        host = self.start.host
        if host == LIKELIEST:
            from shelfscope.hosts.prediction import likeliest_host

            host = likeliest_host(self.host_env.afresh())
        built = self.workspace.first_build((host, self.host_env) if host else None)
        return replace(self._unread, host=host, built=built)
