"""The user's own endpoint for a model, from the variables that each provider's SDK reads."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.jsontext import Record
from shelfscope.hosts.routing import BASE_URLS
from shelfscope.prompts.wire import FORMATS, WireFormat
from shelfscope.proxy.flow import Flow, HttpRequest
from shelfscope.proxy.upstreams import Destination, Upstreams

# For each format: the variable with its address, and each key's variable with its header.
_OPENAI = "OPENAI_BASE_URL", {"OPENAI_API_KEY": "authorization"}
_SETTINGS = {
    "anthropic": (
        "ANTHROPIC_BASE_URL",
        {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "authorization"},
    ),
    "openai": _OPENAI,
    "openai-responses": _OPENAI,
    "gemini": (
        "GOOGLE_GEMINI_BASE_URL",
        {"GOOGLE_API_KEY": "x-goog-api-key", "GEMINI_API_KEY": "x-goog-api-key"},
    ),
}
_USUAL_MODELS = (
    "anthropic:claude-sonnet-4-5",
    "openai-responses:gpt-5-mini",
    "gemini:gemini-2.5-flash",
)


class Endpoint(NamedTuple):
    """A model, and how to reach it. `headers` holds the key."""

    format: str
    model: str
    base_url: str
    headers: Mapping[str, str]

    def __repr__(self) -> str:
        return f"<Endpoint {self.format}:{self.model}>"

    @property
    def wire(self) -> WireFormat:
        return FORMATS[self.format]

    def flow(self, path: str, body: Record, headers: Mapping[str, str] | None = None) -> Flow:
        """A flow that posts `body` to `path`, which is below the base URL and may have a query."""
        base, _, base_query = self.base_url.partition("?")
        address = base.rstrip("/") + path
        if base_query:
            separator = "&" if "?" in path else "?"
            address += separator + base_query
        parts = urlsplit(address)
        every_header = {**(headers or {}), **self.headers}
        query = tuple(parse_qsl(parts.query))
        request = HttpRequest("POST", parts.path, tuple(every_header.items()), query=query)
        return Flow(request.with_json(body), Destination.under(self.base_url, address))


def split_model(given: str) -> tuple[str, str]:
    """`FORMAT:NAME` as its two parts. Raises an AxError."""
    wire, _, model = given.partition(":")
    if wire not in FORMATS or not model.strip():
        recovery = f"FORMAT is one of {', '.join(_SETTINGS)}, as in --model {_USUAL_MODELS[0]}."
        raise AxError(E_CONFIG, "choose the model", f"{given!r} is not FORMAT:NAME", recovery)
    return wire, model.strip()


def endpoint(wire: str, model: str, variables: Mapping[str, str]) -> Endpoint:
    """Raises an AxError that names the variable, if the key is missing or the address is bad."""
    setting, keys = _SETTINGS[wire]
    base_url = (variables.get(setting) or BASE_URLS[setting][1]).strip()
    Upstreams("").add(wire, base_url, setting)
    name = next((name for name in keys if variables.get(name, "").strip()), None)
    if name is None:
        recovery = f"Set it. For a local server, set {setting} too; then any key will do."
        raise AxError(E_CONFIG, f"ask {model}", f"{' or '.join(keys)} is not set", recovery)
    key = variables[name].strip()
    headers = {keys[name]: f"Bearer {key}" if keys[name] == "authorization" else key}
    headers |= {"content-type": "application/json", "user-agent": "shelfscope"}
    headers |= {"anthropic-version": "2023-06-01"} if wire == "anthropic" else {}
    return Endpoint(wire, model, base_url, headers)


def usual_model(variables: Mapping[str, str]) -> str | None:
    """A model for the first provider whose key is set."""
    keyed = (m for m in _USUAL_MODELS if any(map(variables.get, _SETTINGS[split_model(m)[0]][1])))
    return next(keyed, None)
