"""Sending the user's own start of Codex through the recorder."""

import json

from shelfscope.base.jsontext import text_of
from shelfscope.hosts.codex import settings
from shelfscope.hosts.codex.settings import TITLE
from shelfscope.hosts.common import PLACEHOLDER_KEY
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect, Routing, cannot_record
from shelfscope.hosts.routing.addresses import OPENAI
from shelfscope.sources.formats.settings_file import Config, merged

_CHATGPT = "https://chatgpt.com/backend-api/codex"


def _openai_url(host_env: HostEnvironment, config: Config, routing: Routing) -> str:
    """A sign-in may be in the system's keyring, so the request's own header has the last word."""
    chosen = text_of(config.get("openai_base_url")) or host_env.variables.get("OPENAI_BASE_URL")
    if chosen:
        return routing.upstreams.add("codex", chosen, "openai_base_url")
    return routing.upstreams.add("codex", OPENAI, "the default", ("chatgpt-account-id", _CHATGPT))


def redirect(host_env: HostEnvironment, routing: Routing) -> Redirect:
    """Our settings come last, because the last `-c` wins."""
    for name in settings.MANAGED_FILES:
        managed = host_env.config(settings.SYSTEM_FOLDER, name)
        for setting in sorted(managed.values.keys() & settings.ROUTES):
            raise cannot_record(TITLE, f"{managed.file} sets {setting}, which nothing overrides")
    config, env = merged(settings.layers(host_env)), {}
    provider = text_of(config.get("model_provider")) or "openai"
    own = config.table("model_providers", provider)
    if "--oss" in host_env.args or (provider != "openai" and not own):
        why = "its built-in providers other than OpenAI cannot be redirected; declare your own"
        raise cannot_record(TITLE, f"{why} under `model_providers`, unless it is Bedrock")
    key = f"model_providers.{provider}.base_url" if own else "openai_base_url"
    if own.get("base_url"):
        url = routing.upstreams.add(provider, text_of(own["base_url"]), key)
    else:
        url = _openai_url(host_env, config, routing)
    ours = ["-c", f"{key}={json.dumps(url)}"]
    if routing.is_offline:
        ours += ["-c", 'cli_auth_credentials_store="ephemeral"']
        env = dict.fromkeys(
            ("CODEX_API_KEY", text_of(own.get("env_key")) or "OPENAI_API_KEY"), PLACEHOLDER_KEY
        )
    args = list(host_env.args)
    end = args.index("--") if "--" in args else len(args)
    return Redirect([*args[:end], *ours, *args[end:]], env)
