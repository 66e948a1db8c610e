"""The user's own endpoint for a model, from the variables that each provider's SDK reads."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.jsontext import Record
from shelfscope.hosts.routing import BASE_URLS
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.wire import FORMATS, WireFormat
from shelfscope.proxy.flow import Flow, HttpRequest
from shelfscope.proxy.key_owners import misdirected_key
from shelfscope.proxy.upstreams import Destination, Upstreams
from shelfscope.trials.cap.output_limit import chat_limit_key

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
    """A model, and how to reach it. `headers` holds the key.

    `below` goes between the base URL and the format's own path, as Azure needs.
    """

    format: str
    model: str
    base_url: str
    headers: Mapping[str, str]
    below: str = ""

    def __repr__(self) -> str:
        return f"<Endpoint {self.format}:{self.model}>"

    @property
    def wire(self) -> WireFormat:
        return FORMATS[self.format]

    def encode(self, request: Request) -> tuple[str, Record]:
        """The path and the body that ask this endpoint's model."""
        model = self.model
        if self.format == "gemini":
            # The name becomes a part of the path, and may come from someone else's record.
            model = quote(model.removeprefix("models/"), safe="")
        blocks = tuple(filter(self._accepts, request.blocks))
        path, body = self.wire.encode_request(request._replace(model=model, blocks=blocks))
        if self.format == "openai-responses":
            # By default the response is stored, and each optional argument becomes required.
            body["store"] = False
            for tool in body.get("tools", ()):
                tool["strict"] = False
        if limit := body.pop("max_completion_tokens", None):
            body[chat_limit_key(model, self.base_url)] = limit
        return path, body

    def _accepts(self, block: Block) -> bool:
        """Whether the block may be sent back. Only some reasoning may not."""
        if block.kind is not BlockKind.REASONING:
            return True
        if self.format == "openai":
            is_own = block.pointer.endswith("/reasoning_content")
            return is_own and wants_reasoning_back(self.model)
        # With nothing stored, the Responses API can read only encrypted reasoning.
        return bool(block.data) or self.format != "openai-responses"

    def flow(self, path: str, body: Record, headers: Mapping[str, str] | None = None) -> Flow:
        """A flow that posts `body` to `path`, which is below the base URL and may have a query."""
        base, _, base_query = self.base_url.partition("?")
        base = base.rstrip("/").removesuffix(path)
        # Some clients want the API's version, or even the whole path, in the base URL.
        if (version := re.match(r"/v1\w*", path)) and base.endswith(version[0]):
            path = path[version.end() :]
        address = base + self.below + path
        if base_query:
            separator = "&" if "?" in path else "?"
            address += separator + base_query
        parts = urlsplit(address)
        every_header = {**(headers or {}), **self.headers}
        query = tuple(parse_qsl(parts.query))
        request = HttpRequest("POST", parts.path, tuple(every_header.items()), query=query)
        return Flow(request.with_json(body), Destination.under(self.base_url, address))


def wants_reasoning_back(model: str) -> bool:
    """Whether a Chat model needs its `reasoning_content` again. Groq and Mistral refuse it."""
    return model.startswith(("deepseek-chat", "deepseek-reasoner", "deepseek-v", "kimi-"))


def split_model(given: str) -> tuple[str, str]:
    """`FORMAT:NAME` as its two parts. Raises an AxError."""
    wire, _, model = given.partition(":")
    if wire not in FORMATS or not model.strip():
        recovery = f"FORMAT is one of {', '.join(_SETTINGS)}, as in --model {_USUAL_MODELS[0]}."
        raise AxError(E_CONFIG, "choose the model", f"{given!r} is not FORMAT:NAME", recovery)
    return wire, model.strip()


def address_variables(wire: str) -> tuple[str, ...]:
    """The variable with a format's address, and then its aliases."""
    setting = _SETTINGS[wire][0]
    return setting, *BASE_URLS[setting][2]


def default_address(wire: str) -> str:
    """The base URL of the provider whose format this is."""
    return BASE_URLS[_SETTINGS[wire][0]][1]


def keys_for(wire: str) -> Mapping[str, str]:
    """Each variable that may hold a format's key, with the header that carries it."""
    return _SETTINGS[wire][1]


def endpoint(wire: str, model: str, variables: Mapping[str, str]) -> Endpoint:
    """Raises an AxError that names the variable, if the key is missing or the address is bad."""
    names = address_variables(wire)
    setting = next(filter(variables.get, names), names[0])
    base_url = variables.get(setting) or default_address(wire)
    return endpoint_at(base_url, setting, wire, model, variables, keys_for(wire))


def endpoint_at(
    base_url: str,
    setting: str,
    wire: str,
    model: str,
    variables: Mapping[str, str],
    keys: Mapping[str, str],
) -> Endpoint:
    """The endpoint at the address that `setting` named, with the first of `keys` that is set."""
    base_url = base_url.strip()
    Upstreams("").add(wire, base_url, setting)
    name = next((name for name in keys if variables.get(name, "").strip()), None)
    if name is None:
        recovery = f"Set it. For a local server, set {setting} too; then any key will do."
        raise AxError(E_CONFIG, f"ask {model}", f"{' or '.join(keys)} is not set", recovery)
    key = variables[name].strip()
    headers = {keys[name]: f"Bearer {key}" if keys[name] == "authorization" else key}
    if why := misdirected_key(urlsplit(base_url).hostname or "", headers.items()):
        raise AxError(E_CONFIG, f"ask {model}", why, "Nothing was sent.")
    headers |= {"content-type": "application/json", "user-agent": "shelfscope"}
    headers |= {"anthropic-version": "2023-06-01"} if wire == "anthropic" else {}
    return Endpoint(wire, model, base_url, headers)


def usual_model(variables: Mapping[str, str]) -> str | None:
    """A model for the first provider whose key is set."""
    keyed = (m for m in _USUAL_MODELS if any(map(variables.get, _SETTINGS[split_model(m)[0]][1])))
    return next(keyed, None)
