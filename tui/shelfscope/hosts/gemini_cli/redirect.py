"""Sending the user's own start of Gemini CLI through the recorder."""

import json
import os

from shelfscope.base.jsontext import text_of
from shelfscope.hosts.common import refuse_setting
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import settings
from shelfscope.hosts.gemini_cli.start import start
from shelfscope.hosts.protocol import Redirect, Routing, StartPlan
from shelfscope.hosts.routing import base_urls, dotenv_variables
from shelfscope.sources.formats.settings_file import merged

_CODE_ASSIST = "https://cloudcode-pa.googleapis.com"


def _variables(host_env: HostEnvironment) -> dict[str, str]:
    """The first `.env` file that it finds fills in what is not set."""
    trusted = host_env.upward(past_git=True) if settings.is_trusted(host_env) else []
    folders = (*trusted, settings.user_home(host_env))
    files = (os.path.join(f, *name) for f in folders for name in ((".gemini", ".env"), (".env",)))
    file = next(filter(host_env.exists, files), None)
    return {**(dotenv_variables(host_env, file) if file else {}), **host_env.variables}


def redirect(host_env: HostEnvironment, routing: Routing) -> Redirect:
    """Each way of signing in has its own variable for the address."""
    variables, add = _variables(host_env), routing.upstreams.add
    env = base_urls(variables, routing.upstreams)
    if routing.is_offline:
        # A sign-in beats a key, so it gets the scratch home folder that `--ask` gives it.
        plan = start(host_env._replace(args=()), env["GOOGLE_GEMINI_BASE_URL"], routing.scratch)
        kept = plan.env.keys() - {"GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_SANDBOX"}
        env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] = host_env.moved_by(
            "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
            os.path.join(settings.home(host_env), "trustedFolders.json"),
        )
        return Redirect(host_env.args, env | {name: plan.env[name] or "" for name in kept})
    name = "CODE_ASSIST_ENDPOINT"
    env[name] = add("code-assist", variables.get(name) or _CODE_ASSIST, name)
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
