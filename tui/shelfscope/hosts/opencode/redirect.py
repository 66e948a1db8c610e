"""Sending the user's own start of OpenCode through the recorder."""

import json
import re
from collections.abc import Iterator

from shelfscope.base.jsontext import Record, text_of
from shelfscope.hosts.common import PLACEHOLDER_KEY, refuse_setting
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.opencode import settings
from shelfscope.hosts.opencode.settings import TITLE
from shelfscope.hosts.opencode.start import CLOUDS, model_of
from shelfscope.hosts.protocol import Redirect, Routing, StartPlan, cannot_ask, cannot_record
from shelfscope.hosts.routing.addresses import GEMINI, base_urls
from shelfscope.sources.formats.settings_file import Config, merged

# These two read the variables that every command gets.
_BY_VARIABLE = ("anthropic", "openai")


def _base_urls(host_env: HostEnvironment, config: Config, chosen: str) -> Iterator[tuple[str, str]]:
    """Each provider in use that needs a setting, with the address that it would have used."""
    listed = host_env.config(settings.user_folder(host_env, "CACHE"), "models.json")
    signed_in = host_env.config(settings.user_folder(host_env, "DATA"), "auth.json").values
    by_key = ["google"] if host_env.variables.get("GEMINI_API_KEY") else []
    for name in dict.fromkeys(
        filter(None, [*config.table("provider"), *signed_in, *by_key, chosen])
    ):
        written = text_of(config.get("provider", name, "options", "baseURL"))
        url = re.sub(r"\{env:(\w+)\}", lambda found: host_env.variables.get(found[1], ""), written)
        if not url and name not in _BY_VARIABLE:
            default = f"{GEMINI}/v1beta" if name == "google" else listed.get(name, "api")
            url = text_of(config.get("provider", name, "api") or default)
        if url.startswith("http") and "{" not in url and not CLOUDS.match(name):
            yield name, url


def _refuse_what_goes_round_us(host_env: HostEnvironment, chosen: str, is_offline: bool) -> None:
    """Raise an AxError for managed settings or a sign-in that our base URLs do not govern."""
    for config in settings.managed(host_env):
        for key in sorted(config.values.keys() & {"provider", "enabled_providers"}):
            raise cannot_record(TITLE, f"{config.file} sets {key}, which nothing overrides")
    if is_offline:
        return
    signed_in = host_env.config(settings.user_folder(host_env, "DATA"), "auth.json")
    for name in [chosen] if chosen else signed_in.values:
        if signed_in.get(name, "type") == "oauth":
            why = f"its sign-in to {name} has a fixed address"
            raise cannot_record(TITLE, f"{why}; give -m PROVIDER/MODEL, for a provider with a key")


def redirect(host_env: HostEnvironment, routing: Routing) -> Redirect:
    """OPENCODE_CONFIG_CONTENT is merged over the user's files."""
    config = merged(settings.layers(host_env))
    chosen = model_of(host_env, config).partition("/")[0]
    _refuse_what_goes_round_us(host_env, chosen, routing.is_offline)
    providers: Record = {}
    for name, url in _base_urls(host_env, config, chosen):
        options = {"baseURL": routing.upstreams.add(name, url, f"provider.{name}.options.baseURL")}
        options |= {"apiKey": PLACEHOLDER_KEY} if routing.is_offline else {}
        providers[name] = {"options": options}
    if chosen and chosen not in (*providers, *_BY_VARIABLE):
        why = f"its provider {chosen!r} has no base URL that a proxy can stand in for"
        raise cannot_record(TITLE, why)
    ours: Record = {"provider": providers}
    own_variables = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
    env = base_urls(host_env.variables, routing.upstreams, without_aliases=own_variables)
    env["OPENCODE_EXPERIMENTAL_WEBSOCKETS"] = "0"
    if routing.is_offline:
        ours["enabled_providers"] = [*providers, *_BY_VARIABLE]
        env["OPENCODE_AUTH_CONTENT"] = "{}"
    values = merged([settings.from_environment(host_env), Config("", ours)]).values
    return Redirect(host_env.args, env | {"OPENCODE_CONFIG_CONTENT": json.dumps(values)})


def headless(host_env: HostEnvironment, message: str) -> StartPlan:
    """Only the chosen provider is enabled, so that no request can go past the recorder."""
    for config in settings.managed(host_env):
        for key in config.values.keys() & {"provider", "enabled_providers"}:
            raise refuse_setting(TITLE, config, key)
    model = model_of(host_env, merged(settings.layers(host_env)))
    provider = model.partition("/")[0]
    signed_in = host_env.config(settings.user_folder(host_env, "DATA"), "auth.json")
    if not provider or signed_in.get(provider, "type") == "oauth":
        why = f"its sign-in to {provider} has a fixed address" if provider else "no model is chosen"
        raise cannot_ask(TITLE, why, "Give --model PROVIDER/MODEL, for a provider with a key.")
    ours = Config("", {"enabled_providers": [provider], "share": "disabled", "snapshot": False})
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(
            merged([settings.from_environment(host_env), ours]).values
        ),
        "OPENCODE_DB": ":memory:",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }
    return StartPlan(
        ["run", "--title", "shelfscope", "-m", model, *host_env.args, "--", message], env
    )
