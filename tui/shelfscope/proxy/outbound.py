"""An HTTP client that sends exactly what it is given, once, by the user's proxy and CA settings."""

import contextlib
import os
import ssl
from collections.abc import AsyncIterator, Iterable, Mapping
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
import truststore
from yarl import URL

from shelfscope.base.log import log
from shelfscope.proxy.server import LONGEST_HEADER

_CA_VARIABLES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE",
)  # fmt: skip
_DEFAULT_HEADERS = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")


class Unreachable(Exception):
    """No response came. The message names the host and the cause, and has no credential."""


def _certificates(variables: Mapping[str, str]) -> ssl.SSLContext:
    """The system's, and those that any of the usual clients would be told to trust."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path in filter(None, map(variables.get, _CA_VARIABLES)):
        try:
            context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
        except OSError:
            log.warning("the certificates in %s cannot be read", path)
    return context


async def _without_retry(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp sends a GET again after a dropped connection, but only on its own exceptions."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _unreachable(request.url, error) from None


def _unreachable(url: URL, error: Exception) -> Unreachable:
    # Other errors' own text holds the URL, whose query may hold a key.
    cause = getattr(error, "certificate_error", None) or getattr(error, "strerror", None)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        cause = f"the proxy answered {error.status}"
    elif isinstance(error, aiohttp.ClientProxyConnectionError):
        cause = f"the proxy cannot be reached: {cause}"
    elif isinstance(error, aiohttp.ServerDisconnectedError):
        cause = "it closed the connection"
    return Unreachable(f"no response from {url.host}:{url.port}: {cause or type(error).__name__}")


class Outbound:
    """`variables` is the environment that the agent itself would have used.

    llama.cpp closes a connection just after a stream, without saying so, and a request that follows
    at once would be lost. A caller that sends such requests turns off `reuses_connections`.
    """

    def __init__(self, variables: Mapping[str, str], reuses_connections: bool = True) -> None:
        self._variables, self._reuses = variables, reuses_connections
        self._session: aiohttp.ClientSession | None = None

    def _setting(self, name: str) -> str:
        return self._variables.get(name) or self._variables.get(name.upper(), "")

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._setting(f"{url.scheme}_proxy") or self._setting("all_proxy")
        exempt = {"no": self._setting("no_proxy")}
        if not proxy or proxy_bypass_environment(f"{url.host}:{url.port}", exempt):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def send(
        self,
        method: str,
        address: str,
        headers: Iterable[tuple[str, str]],
        body: bytes | AsyncIterator[bytes],
    ) -> aiohttp.ClientResponse:
        """The response once its headers have come, with its body as sent. Raises Unreachable."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, force_close=not self._reuses, ssl=_certificates(self._variables)
            ),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_DEFAULT_HEADERS,
            auto_decompress=False,
            middlewares=(_without_retry,),
            max_field_size=LONGEST_HEADER,
            max_line_size=LONGEST_HEADER,
        )
        url = URL(address, encoded=True)
        # As in the SDKs, a name and password in the base URL replace any other authorization.
        sent = [pair for pair in headers if not (url.user and pair[0].lower() == "authorization")]
        try:
            return await self._session.request(
                method,
                url,
                headers=sent,
                data=body or None,
                allow_redirects=False,
                proxy=self._proxy_for(url),
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _unreachable(url, error) from None

    async def aclose(self) -> None:
        if self._session:
            with contextlib.suppress(OSError):
                await self._session.close()
