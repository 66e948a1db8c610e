"""Starting Codex so that its request can reach only the stand-in."""

import json
import os
import re
import sys

from shelfscope.base.jsontext import text_of
from shelfscope.hosts.codex import settings
from shelfscope.hosts.codex.settings import TITLE
from shelfscope.hosts.common import (
    PLACEHOLDER_KEY,
    PROMPT,
    refuse_arguments,
    refuse_setting,
    refuse_unreadable,
)
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import StartPlan, cannot_ask
from shelfscope.sources.formats.settings_file import Config, merged

_REFUSED = (
    "-[oC].*|--(oss|local-provider|cloud|env|remote.*|worktree|trust|cd"
    "|output.*|dangerously.*)|resume|fork|review"
)
_QUIET = (
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    'otel.exporter="none"',
    'otel.trace_exporter="none"',
    'otel.metrics_exporter="none"',
    "notify=[]",
    # This leaves the sign-in unread, so that nothing is fetched for the account.
    'cli_auth_credentials_store="ephemeral"',
    "mcp_optional_startup_grace_ms=15000",
    "features.shell_snapshot=false",
    "features.respect_system_proxy=false",
    "features.system_proxy_fallback=false",
)


def refuse_what_beats_our_flags(host_env: HostEnvironment) -> None:
    managed = [host_env.config(settings.SYSTEM_FOLDER, n) for n in settings.MANAGED_FILES]
    for config in managed:
        refuse_unreadable(config, TITLE)
        for key in config.values.keys() & settings.ROUTES:
            raise refuse_setting(TITLE, config, key)
    if sys.platform == "darwin" and host_env.exists(
        "/Library/Managed Preferences/com.openai.codex.plist"
    ):
        raise cannot_ask(
            TITLE, "its managed preferences could send the request elsewhere", "Leave --ask out."
        )
    file = os.path.join(settings.home(host_env), ".env")
    text = host_env.text(file)
    # That file beats the environment, so it could take the stand-in off the proxy's exemptions.
    for name, hosts in re.findall(r"(?im)^\s*(?:export\s+)?(no_proxy)\s*=(.*)", text):
        if "127.0.0.1" not in re.split(r"""[\s,"']+""", hosts.partition("#")[0]):
            raise refuse_setting(TITLE, Config(file, {}, text=text), name)


def start(host_env: HostEnvironment, url: str) -> StartPlan:
    """Our settings come last, because the last `-c` wins."""
    refuse_arguments(host_env, TITLE, _REFUSED)
    refuse_what_beats_our_flags(host_env)
    # A provider of the user's that had the same name would be merged with ours.
    name = f"shelfscope_{os.urandom(4).hex()}"
    # Codex sends more tools to a provider that is called OpenAI, so ours takes the user's name.
    config = merged(settings.layers(host_env))
    chosen = text_of(config.get("model_provider")) or "openai"
    title = text_of(config.get("model_providers", chosen, "name"))
    title = json.dumps(title or ("OpenAI" if chosen == "openai" else chosen), ensure_ascii=False)
    provider = (
        f'{{name={title},base_url="{url}/v1",env_key="SHELFSCOPE_KEY",wire_api="responses",'
        "request_max_retries=0,stream_max_retries=0}"
    )
    args = ["exec", "--skip-git-repo-check", "--ephemeral", *host_env.args]
    if host_env.copy_of[0] and settings.trust(host_env) == "trusted":
        folder = json.dumps(host_env.repository()[-1], ensure_ascii=False)
        args += ["-c", f'projects={{{folder}={{trust_level="trusted"}}}}']
    if host_env.model:
        args += ["-m", host_env.model]
    for setting in (f"model_provider={name}", f"model_providers.{name}={provider}", *_QUIET):
        args += ["-c", setting]
    unset = [
        n
        for n in host_env.variables
        if re.fullmatch("CODEX_(EXEC_SERVER.*|API_KEY|ACCESS_TOKEN|ROLLOUT.*)", n)
    ]
    notes = (
        "Your account's apps and remote plugins are missing, because the sign-in is not used.",
    )
    return StartPlan(
        [*args, PROMPT], {"SHELFSCOPE_KEY": PLACEHOLDER_KEY, **dict.fromkeys(unset)}, notes=notes
    )
