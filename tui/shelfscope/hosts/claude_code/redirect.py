"""Sending the user's own start of Claude Code through the recorder."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence

from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.settings import TITLE
from shelfscope.hosts.claude_code.start import CLOUDS, tool_search_override
from shelfscope.hosts.common import past_proxies
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect, Routing, cannot_record
from shelfscope.hosts.routing.addresses import base_urls
from shelfscope.hosts.routing.keys import placeholder_keys
from shelfscope.sources.formats.settings_file import Config, merged


def _without_settings(args: Sequence[str]) -> Iterator[str]:
    for before, word in zip(("", *args), args, strict=False):
        if "--settings" not in (before, word.partition("=")[0]):
            yield word


def _cloud_variables(variables: Mapping[str, str], routing: Routing) -> dict[str, str]:
    """Raises an AxError for a cloud whose requests cannot be forwarded."""
    switches = (f"CLAUDE_CODE_USE_{cloud}" for cloud in CLOUDS)
    on = [
        name for name in switches if variables.get(name, "").lower() in ("1", "true", "yes", "on")
    ]
    if routing.is_offline:
        return dict.fromkeys(on, "0")
    for name in on:
        cloud = name.removeprefix("CLAUDE_CODE_USE_")
        address = f"ANTHROPIC_{cloud}_BASE_URL"
        if cloud == "VERTEX" and not variables.get(address):
            region = variables.get("CLOUD_ML_REGION") or "us-east5"
            host = "aiplatform" if region == "global" else f"{region}-aiplatform"
            url = f"https://{host}.googleapis.com/v1"
            return {address: routing.upstreams.add("vertex", url, "CLOUD_ML_REGION")}
        if cloud == "FOUNDRY" and not variables.get(address):
            raise cannot_record(TITLE, f"{name} is on, and {address} is not set")
        if cloud not in ("VERTEX", "FOUNDRY"):
            why = "Bedrock's and other clouds' requests are signed for their own address"
            raise cannot_record(TITLE, f"{name} is on. {why}, so a proxy cannot carry them")
    return {}


def _set_by_settings(host_env: HostEnvironment) -> dict[str, str]:
    """The `env` of the settings that this start reads, which `--setting-sources` may narrow."""
    user, project, local, *always = settings.layers(host_env)
    by_source = {"user": user, "project": project, "local": local}
    for listed in host_env.option("--setting-sources")[-1:]:
        wanted = [source.strip() for source in listed.split(",")]
        by_source = {source: config for source, config in by_source.items() if source in wanted}
    given = merged([settings.state(host_env), *by_source.values(), *always]).table("env")
    return {name: str(value) for name, value in given.items()}


def redirect(host_env: HostEnvironment, routing: Routing) -> Redirect:
    """Set our variables, and repeat them in `--settings` if a settings file has an `env`.

    `env` in a settings file beats the environment, and `--settings` beats that.
    """
    from_settings = _set_by_settings(host_env)
    variables = {**host_env.variables, **from_settings}
    if variables.get("ANTHROPIC_UNIX_SOCKET"):
        raise cannot_record(TITLE, "ANTHROPIC_UNIX_SOCKET sends its requests past any base URL")
    env = base_urls(variables, routing.upstreams, without_aliases=["ANTHROPIC_BASE_URL"])
    env |= past_proxies(variables)
    env |= _cloud_variables(variables, routing) | tool_search_override(host_env)
    ours: dict[str, object] = {"env": env}
    if routing.is_offline:
        env |= placeholder_keys(variables)
        ours["apiKeyHelper"] = ""
    for config in settings.managed(host_env):
        for name in config.table("env").keys() & env.keys():
            if name.startswith(("ANTHROPIC_", "CLAUDE_CODE_USE_")):
                raise cannot_record(TITLE, f"{config.file} sets {name}, which nothing overrides")
    if not routing.is_offline and not from_settings:
        return Redirect(host_env.args, env)
    # A second --settings would replace ours, so the user's is merged into it.
    file = os.path.join(routing.scratch, "settings.json")
    with open(file, "w", encoding="utf-8") as out:
        json.dump(merged([settings.from_arguments(host_env), Config("", ours)]).values, out)
    return Redirect(["--settings", file, *_without_settings(host_env.args)], env, variables)
