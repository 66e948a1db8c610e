"""The background work that keeps the app's state current, with one controller for each kind."""

from typing import NamedTuple

from shelfscope.app.controllers.hosts import HostController
from shelfscope.app.controllers.servers import ServerController
from shelfscope.app.controllers.workspace import WorkspaceController
from shelfscope.app.start import Start
from shelfscope.live.workspace import LiveWorkspace


class Controllers(NamedTuple):
    """The app mounts these, and passes them to the widgets that need them."""

    workspace: WorkspaceController
    hosts: HostController
    servers: ServerController

    @classmethod
    def create(cls, start: Start) -> "Controllers":
        live = LiveWorkspace(start.paths, start.options, start.building, start.servers)
        if start.host:
            live.set_host(start.host, start.host_env)
        return cls(
            WorkspaceController(live),
            HostController(live, start),
            ServerController(live, start.connect),
        )
