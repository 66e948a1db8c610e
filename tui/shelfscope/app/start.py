"""What the app opens with."""

import os
from dataclasses import dataclass
from functools import cached_property

from shelfscope.hosts.environment import HostEnvironment, project_of
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Options


@dataclass(frozen=True)
class Start:
    """The choices made on the command line."""

    paths: tuple[str, ...]
    options: Options
    building: str | None = None
    connect: bool = False
    host: str | None = None
    pane: str = "resident"
    # In the demo, the folder that holds the sample project and the sample HOME.
    demo: str | None = None
    # The model that the Console tries a message on, as FORMAT:NAME.
    model: str | None = None
    servers: tuple[ServerSpec, ...] = ()

    @cached_property
    def host_env(self) -> HostEnvironment:
        """The folder and the environment variables that a host would start with."""
        first = self.paths[0]
        if self.demo:
            folder = os.path.join(self.demo, "shop")
            env = {"HOME": os.path.join(self.demo, "home"), "PATH": os.environ.get("PATH", "")}
        else:
            folder = project_of(first if os.path.isdir(first) else os.path.dirname(first))
            env = dict(os.environ)
        return HostEnvironment(os.path.realpath(folder), FileCache(), env)
