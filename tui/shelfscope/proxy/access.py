"""Who may use a loopback server: only a program on this machine that was given its address.

Any local user and any web page can reach a loopback port. So the address starts with a token,
and a request that a browser sends on behalf of another site is refused.
"""

import contextlib
import hmac
import os
import secrets
import tempfile
from urllib.parse import urlsplit

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.own_folders import in_state

_TOKEN_LENGTH = 32
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


def token_for(port: int) -> str:
    """The token of a server. It is new each time for port 0, and lasts for a chosen port."""
    secret = _lasting_secret() if port else secrets.token_bytes()
    return hmac.new(secret, str(port).encode(), "sha256").hexdigest()[:_TOKEN_LENGTH]


def _lasting_secret() -> bytes:
    """The user's secret, which is made on first use in a file that only they can read."""
    path = in_state("port-secret")
    try:
        if not os.path.exists(path):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), buffering=0) as draft:
                draft.write(secrets.token_hex().encode())
                # A link never replaces a file, so two first starts agree on one secret.
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
        with open(path, "rb") as file:
            secret = file.read()
    except OSError as error:
        recovery = "Make its folder writable, or leave --port out."
        raise AxError(E_CONFIG, f"keep a secret in {path}", str(error.strerror), recovery) from None
    if len(secret) < _TOKEN_LENGTH:
        recovery = "Delete it. The addresses for --port will then change."
        raise AxError(E_CONFIG, f"use the secret in {path}", "it is too short", recovery)
    return secret


def is_foreign(host: str, origin: str | None) -> bool:
    """Whether these Host and Origin headers show that a request is from another site's page."""
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        return True
    return name not in _LOOPBACK_NAMES or origin not in (None, f"http://{host}")


def after_token(raw_path: str, token: str) -> str | None:
    """The path that follows the token, or None if it does not start with the token."""
    first, _, rest = raw_path.removeprefix("/").partition("/")
    if hmac.compare_digest(first.encode(errors="replace"), token.encode()):
        return f"/{rest}"
    return None
