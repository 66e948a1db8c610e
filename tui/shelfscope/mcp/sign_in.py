"""OAuth for a server that asks for it, with the SDK's browser flow."""

import threading
import webbrowser
from collections.abc import Callable, Sequence
from dataclasses import replace

import httpx2
from mcp.client.oauth import (
    BrowserAuth,
    Discovery,
    FileOAuthStore,
    OAuthSteps,
    PendingAuthorization,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
)

from shelfscope.base.own_folders import in_state
from shelfscope.mcp.launch import Launch
from shelfscope.sources.plan import OAuthClient


class _PreRegistered(OAuthSteps):
    """The SDK wants a client's issuer beforehand. A host's settings leave it to discovery."""

    def __init__(self, client: OAuthClient) -> None:
        self._client = client

    def _with_client(self, ctx: StepContext, issuer: str) -> StepContext:
        client = RegisteredClient(
            issuer=issuer, client_id=self._client.id, client_secret=self._client.secret or None
        )
        return replace(ctx, settings=replace(ctx.settings, client=client))

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        ctx = self._with_client(ctx, discovery.authorization_server.issuer)
        return await super().get_client(ctx, discovery, scopes)

    async def finish_authorization(
        self,
        ctx: StepContext,
        pending: PendingAuthorization,
        callback_url: str,
        /,
        **params: str | None,
    ) -> Tokens:
        ctx = self._with_client(ctx, pending.client.issuer)
        return await super().finish_authorization(ctx, pending, callback_url, **params)

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        ctx = self._with_client(ctx, tokens.client.issuer) if tokens.client else ctx
        return await super().refresh(ctx, tokens, **params)


def authentication(launch: Launch, on_sign_in: Callable[[str], None]) -> httpx2.Auth | None:
    """OAuth, unless `headers` authenticate. The SDK makes the token file private to the user."""
    if "authorization" in map(str.lower, launch.headers):
        return None

    async def open_url(url: str) -> None:
        on_sign_in(url)
        # Opening the browser may block, and this event loop must receive its redirect.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    client = launch.oauth
    is_fixed = bool(client.id or client.port)
    settings = ServerSettings(
        redirect_uri=f"http://localhost:{client.port}/callback" if is_fixed else None,
        allow_fixed_redirect_uri=is_fixed,
        scopes=client.scopes.split() or None,
    )
    return BrowserAuth(
        "shelfscope",
        store=FileOAuthStore(in_state("oauth"), encryption_key=None),
        server_settings={launch.url: settings},
        steps=_PreRegistered(client) if client.id else None,
        open_url=open_url,
    ).for_server(launch.url)
