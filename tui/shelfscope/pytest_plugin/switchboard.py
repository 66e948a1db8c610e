"""The one server of a pytest process, which hands each request to the test that is running."""

from typing import TYPE_CHECKING

from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.pytest_plugin.environment import Environment

if TYPE_CHECKING:
    from aiohttp import web

    from shelfscope.proxy.outbound import Outbound
    from shelfscope.proxy.session import Addon


class Switchboard:
    """Runs each request through the `addons` that are set when it comes.

    It is forwarded if none answers it and `may_forward` is set. With no addons, that is how a
    client which was made at import serves an unmarked test.
    """

    def __init__(self) -> None:
        self._server = LoopbackServer()
        self._upstreams = Upstreams(self._server.url)
        self._outbound: Outbound | None = None
        self._route: tuple[list[Addon], bool] = ([], True)
        self.environment = Environment(self._upstreams)
        self._server.serve_on_demand(self._handle, self._close_outbound)

    def connect(self, addons: "list[Addon]", may_forward: bool) -> None:
        self._route = (addons, may_forward)

    def close(self) -> None:
        self.environment.restore()
        self._server.close()

    async def _handle(self, http: "web.BaseRequest") -> "web.StreamResponse":
        addons, may_forward = self._route
        from shelfscope.proxy.handler import SessionHandler
        from shelfscope.proxy.outbound import Outbound
        from shelfscope.proxy.session import Session

        if may_forward and self._outbound is None:
            self._outbound = Outbound(self.environment.own_variables())
        session = Session(addons, self._outbound if may_forward else None)
        return await SessionHandler(session, self._upstreams)(http)

    async def _close_outbound(self) -> None:
        if self._outbound:
            await self._outbound.aclose()
