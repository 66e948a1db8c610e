"""The addresses that the recorder forwards to, each behind a prefix of its own."""

import json
import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from shelfscope.base.errors import E_CONFIG, AxError

ANTHROPIC = "https://api.anthropic.com"


class Destination(NamedTuple):
    """Where one request goes.

    `address` is its whole URL, which may hold a credential. `upstream` is the base URL with no
    name, password or query, so it may be shown and stored.
    """

    address: str
    upstream: str

    @classmethod
    def under(cls, base_url: str, address: str) -> "Destination":
        """The destination of `address`, which is below `base_url`."""
        parts = urlsplit(base_url)
        host = parts.netloc.rpartition("@")[2]
        return cls(address, f"{parts.scheme}://{host}{parts.path.rstrip('/')}")

    def __repr__(self) -> str:
        return f"<Destination {self.upstream}>"


class _Route(NamedTuple):
    """The base URL behind one prefix, as its origin and its path."""

    origin: str
    path: str
    # A header, and the base URL that a request with that header goes to instead.
    signed_in: tuple[str, str] | None


class Upstreams:
    """The base URLs that the server at `url` stands in front of.

    A base URL keeps its path and query behind the prefix, because some clients look at them.
    Another process that adds base URLs for the same server gives a `tag` of letters and digits,
    which starts each of its prefixes.
    """

    def __init__(self, url: str, tag: str = "") -> None:
        self.url = url
        self._tag = tag
        # The private folder in which other processes leave their routes.
        self._shared_folder: str | None = None
        self._routes: dict[str, _Route] = {}
        # For each prefix, the setting that last named its base URL.
        self._settings: dict[str, str] = {}

    def add(
        self, name: str, base: str, setting: str, signed_in: tuple[str, str] | None = None
    ) -> str:
        """The address to give the client in place of `base`, which `setting` had named."""
        try:
            parts = urlsplit(base.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            recovery = "Give it a whole address, such as https://example.org/v1, or unset it."
            raise AxError(
                E_CONFIG, "reach the provider", f"{setting} is not an http or https URL", recovery
            )
        route = _Route(f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/"), signed_in)
        name = re.sub(r"[^a-z0-9]+", "-", name.lower())
        if self._tag:
            name = f"{self._tag}-{name}"
        while self._routes.setdefault(name, route) != route:
            name += "-2"
        self._settings[name] = setting
        query = f"?{parts.query}" if parts.query else ""
        return f"{self.url}/{name}{route.path}{query}"

    def hand_over(self, folder: str) -> None:
        """Leave these routes in `folder`, for the server's own process."""
        with open(os.path.join(folder, f"{self._tag}.routes"), "w", encoding="utf-8") as file:
            json.dump(self._routes, file)

    def take_routes_from(self, folder: str) -> None:
        """From now on, also resolve the prefixes that other processes hand over in `folder`."""
        self._shared_folder = folder

    def _read_handed_over(self, prefix: str) -> None:
        if self._shared_folder is None:
            return
        path = os.path.join(self._shared_folder, f"{prefix.partition('-')[0]}.routes")
        if os.path.isfile(path):
            with open(path, encoding="utf-8") as file:
                for name, (origin, base_path, signed_in) in json.load(file).items():
                    self._routes[name] = _Route(origin, base_path, signed_in and tuple(signed_in))

    def named_in(self, text: str) -> list[str]:
        """The upstreams whose addresses are in `text`, each with its setting and no credential."""
        described: dict[str, str] = {}
        for name, route in self._routes.items():
            if re.search(rf"{re.escape(self.url)}/{name}(?![a-z0-9-])", text):
                upstream = Destination.under(route.origin + route.path, "").upstream
                described.setdefault(upstream, self._settings[name])
                if route.signed_in:
                    described.setdefault(route.signed_in[1], "if signed in")
        return [f"{upstream} ({setting})" for upstream, setting in described.items()]

    def resolve(self, raw_path: str, header_names: set[str]) -> Destination | None:
        """Where a request with this path and query goes, or None if it has no known prefix."""
        found = re.fullmatch(r"/([a-z0-9-]+)([/?].*)?", raw_path)
        if found and found[1] not in self._routes:
            self._read_handed_over(found[1])
        if not found or found[1] not in self._routes:
            return None
        route, rest = self._routes[found[1]], found[2] or "/"
        if route.signed_in and route.signed_in[0] in header_names:
            base_url = route.signed_in[1]
            return Destination.under(base_url, base_url + rest.removeprefix(route.path))
        if route.origin == ANTHROPIC and rest.startswith("/messages"):
            # The Vercel AI SDK expects /v1 in the variable, and Anthropic's own SDKs add it.
            rest = f"/v1{rest}"
        return Destination.under(route.origin + route.path, route.origin + rest)
