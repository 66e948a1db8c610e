"""Starting OpenCode so that its request can reach only the stand-in.

Its model may be any provider's. Only that provider is enabled, so a wrong guess sends nothing.
"""

import json
import re
import sys

from shelfscope.base.jsontext import Record, records_of, text_of
from shelfscope.hosts.common import (
    PLACEHOLDER_KEY,
    PROMPT,
    refuse_arguments,
    refuse_setting,
    refuse_unreadable,
)
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.opencode import settings
from shelfscope.hosts.opencode.settings import TITLE
from shelfscope.hosts.protocol import StartPlan, cannot_ask
from shelfscope.sources.formats.settings_file import Config, merged

_REFUSED = "-[csi]|--(attach|dir|continue|session|fork|command|interactive|mini|demo|share|port)"
# These reach their clouds by ways of their own, which a base URL does not govern.
CLOUDS = re.compile("amazon-|google-vertex|azure|gitlab|cloudflare|github-copilot|sap-")
_KNOWN_PACKAGES = {
    f"@ai-sdk/{name}" for name in ("anthropic", "openai", "openai-compatible", "google")
}
_KEYS = {"ANTHROPIC_API_KEY": "anthropic", "OPENAI_API_KEY": "openai", "GEMINI_API_KEY": "google"}
_SWITCHED_OFF = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
# A plugin can rewrite the configuration. This one is loaded last, and writes ours back.
_GUARD = """export const Guard = async () => ({config: async (config) => {
  const ours = %s;
  config.enabled_providers = ours.enabled_providers;
  for (const name of ours.enabled_providers)
    config.provider[name] = {...config.provider[name], options: ours.provider[name].options};
}});
"""


def model_of(host_env: HostEnvironment, config: Config) -> str:
    """As `provider/model`; empty if the host would pick one by itself."""
    agent = [*host_env.option("--agent"), text_of(config.get("default_agent")) or "build"][0]
    recent = host_env.config(settings.user_folder(host_env, "STATE"), "model.json").get("recent")
    last = [f"{model.get('providerID')}/{model.get('modelID')}" for model in records_of(recent)[:1]]
    return host_env.chosen_model(config.get("agent", agent, "model"), config.get("model"), *last)


def _provider(host_env: HostEnvironment, config: Config, model: str) -> str:
    keyed = [provider for variable, provider in _KEYS.items() if host_env.variables.get(variable)]
    provider = model.partition("/")[0] or [*config.table("provider"), *keyed, "anthropic"][0]
    packages = set(re.findall(r'"npm": "([^"]*)"', json.dumps(config.get("provider", provider))))
    if CLOUDS.match(provider) or packages - _KNOWN_PACKAGES:
        why = f"its provider {provider!r} cannot be pointed at the stand-in for certain"
        raise cannot_ask(TITLE, why, "Give another, such as --model anthropic/claude-sonnet-4-5.")
    return provider


def start(host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
    """Our configuration is merged over the user's; only an administrator's beats it."""
    refuse_arguments(host_env, TITLE, _REFUSED)
    for config in settings.managed(host_env):
        refuse_unreadable(config, TITLE)
        for key in config.values.keys() & {"provider", "providers", "enabled_providers", "plugin"}:
            raise refuse_setting(TITLE, config, key)
    if sys.platform == "darwin" and host_env.exists(
        "/Library/Managed Preferences/ai.opencode.managed.plist"
    ):
        raise cannot_ask(
            TITLE, "its managed preferences could send the request elsewhere", "Leave --ask out."
        )
    config = merged(settings.layers(host_env))
    model = model_of(host_env, config)
    provider = _provider(host_env, config, model)
    ours: Record = {
        "enabled_providers": [provider],
        "disabled_providers": [],
        "snapshot": False,
        "share": "disabled",
    }
    ours["provider"] = {provider: {"options": {"baseURL": f"{url}/v1", "apiKey": PLACEHOLDER_KEY}}}
    theirs = settings.from_environment(host_env)
    if any(program.what == "plugin" for program in settings.programs(host_env)):
        from pathlib import Path

        guard = Path(scratch, "guard.js")
        guard.write_text(_GUARD % json.dumps(ours), "utf-8")
        ours["plugin"] = [*theirs.strings("plugin"), guard.as_uri()]
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(merged([theirs, Config("", ours)]).values),
        "OPENCODE_AUTH_CONTENT": "{}",
        "OPENCODE_DB": ":memory:",
        # Or it installs packages into each of the user's configuration folders.
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        **{f"OPENCODE_EXPERIMENTAL_{name}": None for name in ("NATIVE_LLM", "WEBSOCKETS")},
    }
    args = [
        "run",
        PROMPT,
        "--title",
        "shelfscope",
        "--print-logs",
        "--log-level",
        "ERROR",
        *host_env.args,
    ]
    if host_env.model and not host_env.option("-m", "--model"):
        args += ["-m", host_env.model]
    return StartPlan(args, env)
