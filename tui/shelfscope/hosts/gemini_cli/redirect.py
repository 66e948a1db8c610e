"""Sending the user's own start of Gemini CLI through the recorder."""

import json
import os
import sys

from shelfscope.base.jsontext import text_of
from shelfscope.hosts.common import refuse_setting
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import settings
from shelfscope.hosts.gemini_cli.start import refuse_distrusted_folder, start
from shelfscope.hosts.protocol import Redirect, Routing, StartPlan, cannot_record
from shelfscope.hosts.routing.addresses import base_urls
from shelfscope.hosts.routing.env_files import dotenv_variables
from shelfscope.hosts.routing.keys import placeholder_keys
from shelfscope.sources.formats.settings_file import merged

_CODE_ASSIST = "https://cloudcode-pa.googleapis.com"


def _variables(host_env: HostEnvironment) -> dict[str, str]:
    """The first `.env` file that it finds fills in what is not set."""
    trusted = host_env.upward(past_git=True) if settings.is_trusted(host_env) else []
    folders = (*trusted, settings.user_home(host_env))
    files = (os.path.join(f, *name) for f in folders for name in ((".gemini", ".env"), (".env",)))
    file = next(filter(host_env.exists, files), None)
    return {**(dotenv_variables(host_env, file) if file else {}), **host_env.variables}


def _refuse_what_goes_round_us(host_env: HostEnvironment, variables: dict[str, str]) -> None:
    """Raise an AxError for a model with an address of its own, and for a container."""
    layers = settings.layers(host_env)
    for config in layers:
        if '"baseUrl"' in json.dumps(config.get("modelConfigs")):
            why = f"{config.file} gives a model its own address in `modelConfigs`"
            raise cannot_record(settings.TITLE, why)
    is_asked = {"-s", "--sandbox"} & set(host_env.args) or merged(layers).get("tools", "sandbox")
    sandbox = variables.get("GEMINI_SANDBOX") or ("true" if is_asked else "false")
    # On macOS the default sandbox is no container, and shares our loopback.
    harmless = ("0", "false", "sandbox-exec", *(("1", "true") if sys.platform == "darwin" else ()))
    if sandbox.lower() not in harmless:
        why = "its sandbox cannot reach the recorder; set GEMINI_SANDBOX=false"
        raise cannot_record(settings.TITLE, why)


def redirect(host_env: HostEnvironment, routing: Routing) -> Redirect:
    """Each way of signing in has its own variable for the address."""
    variables, add = _variables(host_env), routing.upstreams.add
    env = base_urls(variables, routing.upstreams, without_aliases=["GOOGLE_GEMINI_BASE_URL"])
    if routing.is_offline:
        env |= placeholder_keys(variables)
        # A sign-in beats a key, so it gets the scratch home folder that `--ask` gives it.
        plan = start(host_env._replace(args=()), env["GOOGLE_GEMINI_BASE_URL"], routing.scratch)
        kept = plan.env.keys() - {"GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_SANDBOX"}
        env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] = host_env.moved_by(
            "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
            os.path.join(settings.home(host_env), "trustedFolders.json"),
        )
        return Redirect(host_env.args, env | {name: plan.env[name] or "" for name in kept})
    _refuse_what_goes_round_us(host_env, variables)
    name = "CODE_ASSIST_ENDPOINT"
    setting = name if variables.get(name) else "if signed in"
    env[name] = add("code-assist", variables.get(name) or _CODE_ASSIST, setting)
    chosen = text_of(merged(settings.layers(host_env)).get("security", "auth", "selectedType"))
    is_vertex = chosen == "vertex-ai" or variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true"
    if is_vertex and "GOOGLE_VERTEX_BASE_URL" not in env:
        region = variables.get("GOOGLE_CLOUD_LOCATION") or "global"
        host = "aiplatform" if region == "global" else f"{region}-aiplatform"
        url = f"https://{host}.googleapis.com"
        env["GOOGLE_VERTEX_BASE_URL"] = add("vertex", url, "GOOGLE_CLOUD_LOCATION")
    if not (chosen or is_vertex or variables.get("GOOGLE_GEMINI_BASE_URL")):
        # With no choice in its settings, it would take a base URL as a switch to "gateway".
        if variables.get("GEMINI_API_KEY"):
            env["GEMINI_CLI_AUTH_OVERRIDE"] = "gemini-api-key"
        else:
            env["GOOGLE_GEMINI_BASE_URL"] = ""
    return Redirect(host_env.args, env, variables)


def headless(host_env: HostEnvironment, message: str) -> StartPlan:
    """With no terminal it lists its skills and MCP tools only if they need no approval."""
    refuse_distrusted_folder(host_env)
    layers = settings.layers(host_env)
    for config in layers:
        if '"httpOptions"' in json.dumps(config.get("modelConfigs")):
            raise refuse_setting(settings.TITLE, config, "modelConfigs")
    args = [
        f"--prompt={message}",
        *host_env.args,
        *(["-m", host_env.model] if host_env.model else []),
    ]
    if not merged(layers).get("security", "disableYoloMode"):
        args += ["--approval-mode", "yolo"]
    env = dict.fromkeys(("GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"), "true")
    return StartPlan(args, env | {"GEMINI_SANDBOX": "false"})
