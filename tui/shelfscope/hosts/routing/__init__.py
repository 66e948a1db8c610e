"""Points a command's model requests at the recorder, and finds where they would have gone."""

import os
import re
from collections.abc import Mapping, Sequence

from shelfscope.hosts import registry
from shelfscope.hosts.common import PLACEHOLDER_KEY, past_proxies
from shelfscope.hosts.decoding import without_mark
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect, Routing
from shelfscope.hosts.release import installed_release
from shelfscope.proxy.upstreams import ANTHROPIC, Upstreams

OPENAI = "https://api.openai.com/v1"
GEMINI = "https://generativelanguage.googleapis.com"
# Each SDK's variable, with its prefix, its default and the names that frameworks read instead.
BASE_URLS = {
    "ANTHROPIC_BASE_URL": ("anthropic", ANTHROPIC, ("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")),
    "OPENAI_BASE_URL": ("openai", OPENAI, ("OPENAI_API_BASE",)),
    "GOOGLE_GEMINI_BASE_URL": ("gemini", GEMINI, ("GEMINI_API_BASE",)),
}
# These have no default, so they are redirected only if they are set.
_OTHER_URLS = (
    "AZURE_OPENAI_ENDPOINT", "ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL", "COPILOT_PROVIDER_BASE_URL",
)  # fmt: skip
_URL_VARIABLES = {*BASE_URLS, *_OTHER_URLS, *(a for each in BASE_URLS.values() for a in each[2])}
_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
_PROVIDER_SECRET = re.compile(
    "(ANTHROPIC|CLAUDE_CODE|OPENAI|AZURE_OPENAI|CODEX|GEMINI|GOOGLE|COPILOT_PROVIDER|OPENROUTER"
    "|OPENCODE|GROQ|MISTRAL|DEEPSEEK|XAI|TOGETHER)_(.*_)?(KEY|TOKEN)|AWS_BEARER_TOKEN_BEDROCK"
)
_LAUNCHERS = ("npx", "bunx", "pnpx")


def host_in(command: Sequence[str]) -> tuple[str | None, int]:
    """The host that a command starts, if any, and how many words come before its arguments."""
    program = os.path.splitext(os.path.basename(command[0]))[0] if command else ""
    for name in registry.names():
        host = registry.host(name)
        if program and program == host.program:
            return name, 1
        for n, word in enumerate(command[:3] if program in _LAUNCHERS else ()):
            if host.npm_package and word.startswith(host.npm_package):
                return name, n + 1
    return None, 1


def user_agents() -> dict[str, str]:
    """A pattern for each host's User-Agent, with its name."""
    hosts = ((registry.host(name).user_agent, name) for name in registry.names())
    return {pattern: name for pattern, name in hosts if pattern}


def dotenv_variables(host_env: HostEnvironment, file: str) -> dict[str, str]:
    """What a `.env` file sets. A missing file sets nothing."""
    from io import StringIO

    from dotenv import dotenv_values

    text = without_mark(host_env.text(file))
    return {name: value for name, value in dotenv_values(stream=StringIO(text)).items() if value}


def base_urls(variables: Mapping[str, str], upstreams: Upstreams) -> dict[str, str]:
    """Each variable that names a base URL, with the recorder's address for it."""
    found = {}
    for name, (prefix, default, aliases) in BASE_URLS.items():
        found[name] = upstreams.add(prefix, variables.get(name) or default, name)
        for alias in filter(variables.get, aliases):
            found[alias] = upstreams.add(prefix, variables[alias], alias)
    for name in filter(variables.get, _OTHER_URLS):
        found[name] = upstreams.add(name.rsplit("_", 1)[0], variables[name], name)
    return found


def placeholder_keys(variables: Mapping[str, str]) -> dict[str, str]:
    """Replaces every provider's key, so that a request that escapes us cannot be billed."""
    names = (*_KEYS, *filter(_PROVIDER_SECRET.fullmatch, variables))
    # The OpenAI Agents SDK would upload its traces.
    return {**dict.fromkeys(names, PLACEHOLDER_KEY), "OPENAI_AGENTS_DISABLE_TRACING": "1"}


def route(
    command: Sequence[str],
    host_env: HostEnvironment,
    upstreams: Upstreams,
    scratch: str,
    is_offline: bool = False,
) -> Redirect:
    """Its `args` are the whole command. Raises an AxError if that cannot be recorded."""
    name, start = host_in(command)
    if name:
        host_env = host_env._replace(args=tuple(command[start:]))
        own = route_host(name, host_env, upstreams, scratch, is_offline)
        return own._replace(args=[*command[:start], *own.args])
    variables, notes = dict(host_env.variables), []
    # A program's own `.env` would have filled in what is not set, and now cannot.
    from_file = dotenv_variables(host_env, host_env.path(".env"))
    for variable in _URL_VARIABLES.intersection(from_file):
        if not variables.get(variable):
            variables[variable] = from_file[variable]
            notes += [] if is_offline else [f"Forwarding to the {variable} in .env."]
    env = _for_any_command(variables, upstreams, is_offline)
    env |= _for_copilot(command, env) if is_offline else {}
    return Redirect(command, env, notes=(*notes, *_beyond_reach(variables, is_offline)))


def route_host(
    name: str,
    host_env: HostEnvironment,
    upstreams: Upstreams,
    scratch: str,
    is_offline: bool = False,
) -> Redirect:
    """Like `route`, for a host with `host_env.args`. Its `args` leave out the program."""
    env = _for_any_command(host_env.variables, upstreams, is_offline)
    host_env = host_env._replace(release=installed_release(name, host_env))
    own = registry.host(name).redirect(host_env, Routing(upstreams, scratch, is_offline))
    return own._replace(env={**env, **own.env})


def _for_any_command(
    variables: Mapping[str, str], upstreams: Upstreams, is_offline: bool
) -> dict[str, str]:
    env = base_urls(variables, upstreams) | past_proxies(variables)
    return env | (placeholder_keys(variables) if is_offline else {})


def _for_copilot(command: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """Copilot CLI talks to GitHub unless it is given a provider of its own."""
    if not any(re.search(r"\bcopilot\b", os.path.basename(word)) for word in command[:3]):
        return {}
    return {
        "COPILOT_PROVIDER_BASE_URL": env.get("COPILOT_PROVIDER_BASE_URL", env["OPENAI_BASE_URL"]),
        "COPILOT_PROVIDER_API_KEY": PLACEHOLDER_KEY,
        "COPILOT_MODEL": os.environ.get("COPILOT_MODEL") or "gpt-5",
        "COPILOT_OFFLINE": "true",
    }


def _beyond_reach(variables: Mapping[str, str], is_offline: bool) -> list[str]:
    fate = "still reach AWS" if is_offline else "are not recorded"
    if any("BEDROCK" in name and value not in ("", "0") for name, value in variables.items()):
        return [f"Requests to Bedrock are signed for its own address, so they {fate}."]
    return []
