"""Starting Claude Code so that its request can reach only the stand-in."""

import json
import os
import re

from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.settings import TITLE
from shelfscope.hosts.common import (
    PLACEHOLDER_KEY,
    PROMPT,
    past_proxies,
    refuse_arguments,
    refuse_setting,
    refuse_unreadable,
)
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import StartPlan
from shelfscope.sources.formats.settings_file import Config, merged

CLOUDS = (
    "BEDROCK",
    "VERTEX",
    "FOUNDRY",
    "MANTLE",
    "ANTHROPIC_AWS",
    "ANTHROPIC_GOOGLE_CLOUD",
    "GATEWAY",
)
_REFUSED = (
    "-[crw]|--(cloud|environment|teleport|remote.*|desktop|bg|tmux|worktree|plugin-url|file|from-pr"
    "|resume|continue|fork-session|input-format|managed-settings|sdk-url)"
)
_ROUTES = re.compile("ANTHROPIC_.*(URL|SOCKET)|CLAUDE_CODE_USE_.*|.*_PROXY", re.IGNORECASE)


def _refuse_policy(host_env: HostEnvironment) -> None:
    """An administrator's choice of provider is not ours to override."""
    for config in settings.managed(host_env):
        refuse_unreadable(config, TITLE)
        if config.get("forceLoginMethod"):
            raise refuse_setting(TITLE, config, "forceLoginMethod")
        for name in filter(_ROUTES.fullmatch, config.table("env")):
            raise refuse_setting(TITLE, config, "env", name)


def tool_search_override(host_env: HostEnvironment) -> dict[str, str]:
    """Older releases turn tool search off behind a base URL, which the user's own start lacks."""
    variables = settings.variables(host_env)
    is_chosen = variables.get("ENABLE_TOOL_SEARCH") or variables.get("ANTHROPIC_BASE_URL")
    may_be_older = host_env.release is None or host_env.is_older_than("2.1.334")
    return {"ENABLE_TOOL_SEARCH": "true"} if may_be_older and not is_chosen else {}


def start(host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
    """The overrides go in twice, because `env` in any settings file beats the environment."""
    refuse_arguments(host_env, TITLE, _REFUSED)
    _refuse_policy(host_env)
    variables = settings.variables(host_env)
    switches = {*(f"CLAUDE_CODE_USE_{cloud}" for cloud in CLOUDS), "CLAUDE_CODE_ENABLE_TELEMETRY"}
    overrides = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
        **dict.fromkeys(
            ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN"), ""
        ),
        **dict.fromkeys(sorted(switches), "0"),
        **past_proxies(variables),
    }
    overrides |= tool_search_override(host_env)
    # A second --settings would replace ours, so the user's is merged into it.
    ours = Config("", {"apiKeyHelper": "", "env": overrides})
    file = os.path.join(scratch, "settings.json")
    with open(file, "w", encoding="utf-8") as out:
        json.dump(merged([settings.from_arguments(host_env), ours]).values, out)
    args = ["-p", PROMPT, *(["--model", host_env.model] if host_env.model else []), *host_env.args]
    env: dict[str, str | None] = {
        # Told that its provider is managed, it ignores the models that settings name in `env`.
        **{
            name: value
            for name, value in variables.items()
            if re.fullmatch("ANTHROPIC_.*MODEL.*", name)
        },
        **overrides,
        **dict.fromkeys(("ANTHROPIC_UNIX_SOCKET", "ANTHROPIC_PROFILE", "CLAUDECODE")),
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "15000",
    }
    # It needs a moment after SIGTERM to take itself off its list of running sessions.
    return StartPlan([*args, "--no-session-persistence", "--settings", file], env, grace=1.0)
