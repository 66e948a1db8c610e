"""Starting Gemini CLI so that its request can reach only the stand-in.

No flag overrides its settings, and it always keeps a session. So it gets a scratch home folder,
with settings of ours and links to the user's other files.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from typing import Any

from shelfscope.base.files import SKILL_LIMIT
from shelfscope.hosts.common import (
    PLACEHOLDER_KEY,
    PROMPT,
    refuse_arguments,
    refuse_setting,
    refuse_unreadable,
)
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import settings
from shelfscope.hosts.gemini_cli.instructions import instruction_files
from shelfscope.hosts.gemini_cli.settings import TITLE
from shelfscope.hosts.protocol import StartPlan, cannot_ask
from shelfscope.sources.formats.settings_file import Config, merged
from shelfscope.sources.plan import is_within

_REFUSED = (
    "-[a-z]?[swipr][a-z]?|--(sandbox|worktree|(experimental-)?acp|prompt.*|resume"
    "|.*-session|session.*|list.*|.*-responses.*)"
)
_BY_KEY = "gemini-api-key"
_LEFT_OUT = {
    "settings.json",
    "tmp",
    "history",
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
}


def _diverts(config: Config) -> tuple[str, ...] | None:
    """The first setting that would send the request, or a copy of it, elsewhere."""
    for key in ("selectedType", "enforcedType"):
        if config.get("security", "auth", key) not in (None, _BY_KEY):
            return "security", "auth", key
    if '"httpOptions"' in json.dumps(config.get("modelConfigs")):
        return ("modelConfigs",)
    for path in (("experimental", "gemmaModelRouter", "enabled"), ("telemetry", "enabled")):
        if config.get(*path):
            return path
    return None


def _without_addresses(value: object) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_addresses(item) for key, item in value.items() if key != "httpOptions"
        }
    return list(map(_without_addresses, value)) if isinstance(value, list) else value


def _mirror(
    source: str, target: str, copied: Collection[str], left_out: Collection[str] = ()
) -> Iterator[str]:
    """Folders are linked. Files are copied, because the host rewrites some and checks where
    imports really lie; so is a folder that holds one of `copied`. Yields a note for each failure.
    """
    os.makedirs(target, exist_ok=True)
    for name in set(os.listdir(source) if os.path.isdir(source) else ()) - set(left_out):
        path, mirrored = os.path.join(source, name), os.path.join(target, name)
        try:
            if (
                os.path.isfile(path)
                and not name.startswith("mcp-oauth")
                and os.path.getsize(path) < SKILL_LIMIT
            ):
                shutil.copyfile(path, mirrored)
            elif name != "extensions" and any(is_within(file, path) for file in copied):
                yield from _mirror(path, mirrored, copied)
            else:
                os.symlink(path, mirrored, os.path.isdir(path))
        except PermissionError:
            yield f"{path} cannot be read, so the host started without it."


def _lay_out_home(host_env: HostEnvironment, user: Config, overlay: str) -> list[str]:
    """Returns a note for each file that is left out."""
    home, copied = (
        settings.home(host_env),
        [part.source or "" for part in instruction_files(host_env)[0]],
    )
    notes = list(_mirror(home, os.path.join(overlay, ".gemini"), copied, _LEFT_OUT))
    history = settings.history_folder(host_env)
    if history:
        notes += _mirror(
            history,
            history.replace(settings.user_home(host_env), overlay, 1),
            copied,
            ("chats", "logs.json"),
        )
    for name in (".agents", ".env"):
        path = os.path.join(settings.user_home(host_env), name)
        if os.path.exists(path):
            os.symlink(path, os.path.join(overlay, name), os.path.isdir(path))
    off = {"enabled": False}
    ours = {
        "security": {"auth": {"selectedType": _BY_KEY, "enforcedType": _BY_KEY}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "experimental": {"gemmaModelRouter": off},
        "telemetry": off,
        "ide": off,
    }
    values = merged([user, Config("", ours)]).values
    values["modelConfigs"] = _without_addresses(values.get("modelConfigs", {}))
    with open(os.path.join(overlay, ".gemini", "settings.json"), "w", encoding="utf-8") as file:
        json.dump(values, file)
    return notes


def refuse_distrusted_folder(host_env: HostEnvironment) -> None:
    """Raise an AxError if the user told the host not to trust the folder.

    We start the host as in a trusted folder, which would run the folder's hooks and servers.
    """
    rules = settings.trust_rules(host_env)
    refuse_unreadable(rules, TITLE)
    if settings.trust_level(host_env) == "DO_NOT_TRUST":
        why = f"{host_env.shown(rules.file)} marks this folder DO_NOT_TRUST"
    elif host_env.variables.get("GEMINI_CLI_TRUST_WORKSPACE") == "false":
        why = "GEMINI_CLI_TRUST_WORKSPACE=false says not to trust this folder"
    else:
        return
    recovery = "Nothing was started. Trust the folder in Gemini CLI first, if you do trust it."
    raise cannot_ask(TITLE, why, recovery)


def start(host_env: HostEnvironment, url: str, scratch: str) -> StartPlan:
    """The project's and the system's settings beat the scratch home's, so they are checked."""
    refuse_arguments(host_env, TITLE, _REFUSED)
    defaults, user, project, system = layers = settings.layers(host_env)
    for config in layers:
        refuse_unreadable(config, TITLE)
    for config in (defaults, project, system):
        path = _diverts(config)
        if path:
            raise refuse_setting(TITLE, config, *path)
    notes = _lay_out_home(host_env, user, scratch)
    args = ["-p", PROMPT, *host_env.args]
    if host_env.model:
        args += ["-m", host_env.model]
    if merged(layers).get("security", "disableYoloMode"):
        notes.append("Its writing tools and MCP tools are missing: `disableYoloMode` is set.")
    elif not any(word.startswith(("--approval-mode", "--yolo", "-y")) for word in host_env.args):
        # With no terminal it leaves out each tool that needs approval. The stand-in calls none.
        args += ["--approval-mode", "yolo"]
    env = {
        "GEMINI_CLI_HOME": scratch,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": PLACEHOLDER_KEY,
        "GEMINI_CLI_AUTH_OVERRIDE": _BY_KEY,
        # A `.env` file fills in only what is not set at all.
        **dict.fromkeys(("GOOGLE_API_KEY", "GEMINI_CLI_CUSTOM_HEADERS"), ""),
        **dict.fromkeys(("GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"), "true"),
        **dict.fromkeys(
            (
                "GEMINI_SANDBOX",
                "GEMINI_TELEMETRY_ENABLED",
                "GOOGLE_GENAI_USE_VERTEXAI",
                "GOOGLE_GENAI_USE_GCA",
            ),
            "false",
        ),
    }
    return StartPlan(
        args, env, stand_for={scratch: settings.user_home(host_env)}, notes=tuple(notes)
    )
