"""Finds the endpoint that a recorded request went to, among those that the user's settings name.

A record may come from someone else. So it only chooses among the user's own addresses, and each
address gets only the key that is set beside it.
"""

import contextlib
import re
import tempfile
from collections.abc import Iterator, Mapping
from itertools import chain
from urllib.parse import quote, urlsplit

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.jsontext import record_of, text_of
from shelfscope.base.text import clip
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Routing
from shelfscope.hosts.routing import dotenv_variables
from shelfscope.hosts.routing.env_files import env_files
from shelfscope.proxy.upstreams import Destination, Upstreams
from shelfscope.runs.exchange import Exchange
from shelfscope.sources.formats.settings_file import Config, merged
from shelfscope.trials.endpoint import (
    Endpoint,
    address_variables,
    default_address,
    endpoint,
    endpoint_at,
    keys_for,
)

Variables = Mapping[str, str]

_ADDRESS_VARIABLE = re.compile(r"(\w+?)_(BASE_URL|API_BASE|API_URL|ENDPOINT)")
_AZURE_ADDRESSES = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
_AZURE_KEYS = {
    "AZURE_OPENAI_API_KEY": "api-key",
    "AZURE_API_KEY": "api-key",
    "AZURE_OPENAI_AD_TOKEN": "authorization",
}
_AZURE_VERSIONS = ("OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION", "AZURE_API_VERSION")
_DEPLOYMENT = re.compile(r"/openai/deployments/(\w[\w.-]*)/chat/completions$", re.ASCII)
# What a format itself adds to a base URL.
_OWN_PATH = re.compile(r"(/v1\w*)?/(messages|chat/completions|responses|models/[^/]+)$")
_OWN_MODELS = {
    "anthropic": r"claude-[\w.-]+",
    "gemini": r"(models/)?(gemini|gemma)-[\w.-]+",
    "openai": r"(ft:.*|(gpt-(?!oss)|chatgpt-|codex-|computer-use-|o\d)[\w.-]*)",
}
_ELSEWHERE = "To send it elsewhere, add --model FORMAT:NAME."


def recorded_endpoint(
    exchange: Exchange, wire: str, model: str, host_env: HostEnvironment, is_new_model: bool
) -> Endpoint:
    """Raises an AxError that says what to set, if the user's settings do not lead there."""
    upstream = exchange.upstream.rstrip("/") or _upstream_in_url(exchange.path, wire)
    if not upstream:
        return _plain_endpoint(exchange.path, wire, model, host_env.variables, is_new_model)
    own = [host_env.variables, *_dotenv_files(host_env)]
    of_hosts = (each for name in registry.names() for each in _host_variables(name, host_env))
    missing_key = None
    # This finds the files in subfolders too. Those may be anyone's, so they borrow no key.
    around = env_files(["."], host_env).found.values()
    borrowers = ((each, _lenders(each, own)) for each in chain(own, of_hosts))
    for source, partners in chain(borrowers, ((each, []) for each in around)):
        for name in _variables_naming(upstream, source, wire):
            variables = _with_its_key(upstream, name, wire, [source, *partners])
            try:
                if name in _AZURE_ADDRESSES and wire.startswith("openai"):
                    return _azure(exchange.path, wire, model, variables, name, is_new_model)
                return endpoint_at(source[name], name, wire, model, variables, _keys(name, wire))
            except AxError as error:
                missing_key = missing_key or error
    if missing_key:
        raise missing_key
    if exchange.host in registry.names():
        own += _host_variables(exchange.host, host_env)
    if upstream == default_address(wire) and not any(_addresses(each, wire) for each in own):
        keyed = (each for each in own if any(map(each.get, keys_for(wire))))
        return endpoint(wire, model, next(keyed, {}))
    is_azure = "/openai/deployments/" in exchange.path or ".azure." in upstream
    setting = _AZURE_ADDRESSES[0] if is_azure else address_variables(wire)[0]
    subject = f"it went to {clip(upstream, 200)}, which your settings do not name"
    recovery = f"If you trust that address, set {setting} to it, with its key. {_ELSEWHERE}"
    raise AxError(E_CONFIG, "send the turn again", subject, recovery)


def _lenders(source: Variables, own: list[Variables]) -> list[Variables]:
    """An exported address may have its key in the nearest file, and any other an exported key."""
    exported, *in_files = own
    return in_files[:1] if source is exported else [exported]


def _with_its_key(upstream: str, setting: str, wire: str, sources: list[Variables]) -> Variables:
    """The sources' variables, with the keys of only the first that has one for this address."""
    aliases = next(
        (names for names in (address_variables(wire), _AZURE_ADDRESSES) if setting in names),
        (setting,),
    )
    keys = _keys(setting, wire)
    merged_sources = {name: value for each in reversed(sources) for name, value in each.items()}
    variables = {name: value for name, value in merged_sources.items() if name not in keys}
    for source in sources:
        addresses = {_bare(source[name]) for name in aliases if source.get(name)}
        found = {name: source[name] for name in keys if source.get(name)}
        if found and (upstream in addresses or not addresses):
            return variables | found
    return variables


def _upstream_in_url(path: str, wire: str) -> str:
    """The base URL in a log's whole URL, unless it is the provider's own."""
    origin = re.match(r"https?://[^/]+", path)
    if not origin or f"{default_address(wire)}/".startswith(f"{origin[0]}/"):
        return ""
    if ".azure." in origin[0] or _DEPLOYMENT.search(path):
        return _bare(origin[0])
    if wire.startswith("openai"):
        return _bare(re.sub("/(chat/completions|responses)$", "", path))
    return _bare(_OWN_PATH.sub("", path))


def _plain_endpoint(
    path: str, wire: str, model: str, variables: Variables, is_new_model: bool
) -> Endpoint:
    """The format's usual endpoint, unless the record shows that the request went elsewhere."""
    to = endpoint(wire, model, variables)
    provider = wire.partition("-")[0]
    above = _OWN_PATH.sub("", re.sub(r"^https?://[^/]+", "", path))
    own_above = re.sub(r"/v1\w*$", "", urlsplit(to.base_url).path.rstrip("/"))
    is_default = _bare(to.base_url) == default_address(wire)
    if above not in ("", own_above, f"/{provider}{own_above}"):
        sign = f"its path, {clip(path, 200)},"
    elif is_default and not is_new_model and not re.fullmatch(_OWN_MODELS[provider], model):
        sign = f"its model, {clip(model, 80)},"
    else:
        return to
    subject = (
        f"the record has no address, and {sign} shows that it did not go to {_bare(to.base_url)}"
    )
    recovery = f"Set {address_variables(wire)[0]} and its key, and add --model {wire}:NAME."
    raise AxError(E_CONFIG, "send the turn again", subject, recovery)


def _bare(address: str) -> str:
    """An address as a recording holds it. It is empty if the address cannot be read."""
    with contextlib.suppress(ValueError):
        return Destination.under(address.strip(), "").upstream
    return ""


def _addresses(variables: Variables, wire: str) -> set[str]:
    return {_bare(variables[name]) for name in address_variables(wire) if variables.get(name)}


def _variables_naming(upstream: str, variables: Variables, wire: str) -> list[str]:
    """The variables that hold this address, with the format's own first."""
    names = dict.fromkeys(
        [*address_variables(wire), *filter(_ADDRESS_VARIABLE.fullmatch, variables)]
    )
    return [name for name in names if variables.get(name) and _bare(variables[name]) == upstream]


def _keys(address_variable: str, wire: str) -> Mapping[str, str]:
    """The variables with the key for an address, such as X_API_KEY for X_API_BASE."""
    if address_variable in address_variables(wire):
        return keys_for(wire)
    if address_variable in _AZURE_ADDRESSES:
        return _AZURE_KEYS
    service = _ADDRESS_VARIABLE.sub(r"\1", address_variable)
    return {f"{service}_API_KEY": next(iter(keys_for(wire).values()))}


def _azure(
    path: str, wire: str, model: str, variables: Variables, setting: str, is_new_model: bool
) -> Endpoint:
    """Of the recorded path, only the name of a deployment is used."""
    to = endpoint_at(variables[setting], setting, wire, model, variables, _AZURE_KEYS)
    if re.search("/openai/v1/(chat/completions|responses)$", path):
        return to._replace(below="/openai/v1")
    version = next(filter(None, map(variables.get, _AZURE_VERSIONS)), None)
    if not version:
        recovery = "Set it to the api-version that your agent uses. A recording does not keep it."
        raise AxError(E_CONFIG, f"ask {model}", f"{_AZURE_VERSIONS[0]} is not set", recovery)
    below = "/openai"
    if wire == "openai":
        recorded = _DEPLOYMENT.search(path)
        deployment = recorded[1] if recorded and not is_new_model else model
        if not re.fullmatch(r"\w[\w.-]*", deployment, re.ASCII):
            raise AxError(E_CONFIG, "send the turn again", "it names no deployment", _ELSEWHERE)
        below += f"/deployments/{deployment}"
    base_url = f"{to.base_url.partition('?')[0]}?api-version={quote(version.strip())}"
    return to._replace(base_url=base_url, below=below)


def _dotenv_files(host_env: HostEnvironment) -> Iterator[Variables]:
    """What each folder's files set, from here upward. A folder that sets nothing is left out."""
    for folder in host_env.upward(past_git=True):
        shared, local = (host_env.path(name, folder) for name in (".env", ".env.local"))
        if variables := dotenv_variables(host_env, shared) | dotenv_variables(host_env, local):
            yield variables


def _host_variables(name: str, host_env: HostEnvironment) -> Iterator[Variables]:
    """The addresses and keys in a host's settings, as variables. No program is started."""
    with contextlib.suppress(AxError), tempfile.TemporaryDirectory() as scratch:
        routing = Routing(Upstreams(""), scratch, is_offline=False)
        added = registry.host(name).redirect(host_env, routing).own_variables
        yield {key: value for key, value in added.items() if host_env.variables.get(key) != value}
    yield from _declared_providers(merged(registry.host(name).predict(host_env).configs), host_env)


def _declared_providers(config: Config, host_env: HostEnvironment) -> Iterator[Variables]:
    """The providers in a host's settings, in Codex's form and then in OpenCode's."""

    def expanded(value: object) -> str:
        return re.sub(r"\{env:(\w+)\}", lambda m: host_env.variables.get(m[1], ""), text_of(value))

    yield {"OPENAI_BASE_URL": text_of(config.get("openai_base_url"))}
    for provider in map(record_of, config.table("model_providers").values()):
        key = host_env.variables.get(text_of(provider.get("env_key")), "")
        yield {"PROVIDER_BASE_URL": text_of(provider.get("base_url")), "PROVIDER_API_KEY": key}
    for provider in map(record_of, config.table("provider").values()):
        options = record_of(provider.get("options"))
        address, key = expanded(options.get("baseURL")), expanded(options.get("apiKey"))
        yield {"PROVIDER_BASE_URL": address, "PROVIDER_API_KEY": key}
