"""Redirects a command that is not a host, such as the user's own agent."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.hosts.common import PLACEHOLDER_KEY, past_proxies
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect, Routing
from shelfscope.hosts.routing import dotenv_guard
from shelfscope.hosts.routing.addresses import URL_VARIABLES, base_urls
from shelfscope.hosts.routing.env_files import EnvFiles, env_files, urls_in_files
from shelfscope.hosts.routing.keys import KEY_NAME, KEY_VALUE, placeholder_keys, provider_keys
from shelfscope.hosts.routing.shims import install_shims

# What the AWS SDKs, Anthropic's SDKs and LiteLLM read for Bedrock's address.
_BEDROCK_URLS = (
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL", "AWS_BEDROCK_RUNTIME_ENDPOINT"
)  # fmt: skip
# Ways of loading a file over the environment that the guard in Python cannot reach.
_UNGUARDED_LOAD = re.compile(
    r"\boverride['\"]?\s*:\s*true|--overload|DOTENV_CONFIG_OVERRIDE"
    r"|(?:^|[\s;&])(?:source|\.)[ \t]+\S*\.env\b|\$\((?:cat|grep)\b[^)\n]{0,200}\.env\b"
    r"|\bpython[\d.]* -[IES]\b"
)


def redirect_program(
    command: Sequence[str], host_env: HostEnvironment, routing: Routing
) -> Redirect:
    """Raises an AxError if we cannot tell where its requests go, or cannot withhold its keys."""
    files = env_files(command, host_env)
    taken = urls_in_files(files, host_env, must_be_sure=not routing.is_offline)
    from_files = {name: files.found[path][name] for name, path in taken.items()}
    variables = {**host_env.variables, **from_files}
    shown = {name: host_env.shown(path) for name, path in taken.items()}
    urls = base_urls(variables, routing.upstreams, files=shown)
    env = urls | past_proxies(variables)
    # A host reads no `.env` of the project's, but it inherits what the command has loaded.
    inherited = variables if re.search("dotenv|--env-file", files.code) else host_env.variables
    path = install_shims(inherited, urls, routing)
    rules: dict[str, object] = {"always": {}, "addresses": {}, "keys": None}
    if not routing.is_offline:
        if any(URL_VARIABLES.intersection(values) for values in files.found.values()):
            # An address other than the one that we forward to is left as the file has it.
            rules["addresses"] = {
                name: {variables[name]: urls[name]} for name in urls if variables.get(name)
            }
            env |= _python_guard(rules, variables, routing.scratch)
        return Redirect(command, env | path, notes=_bedrock_notes(variables))

    _refuse_unguarded_keys(files, host_env)
    env |= placeholder_keys(variables, *files.found.values()) | _for_copilot(command, urls)
    env |= dict.fromkeys(_BEDROCK_URLS, f"{routing.upstreams.url}/bedrock")
    # Nothing is forwarded, so any of our addresses will do for a variable that we did not see.
    rules["always"] = dict.fromkeys(URL_VARIABLES, urls["OPENAI_BASE_URL"]) | env
    rules["keys"] = {"name": KEY_NAME, "value": KEY_VALUE, "placeholder": PLACEHOLDER_KEY}
    return Redirect(command, env | path | _python_guard(rules, variables, routing.scratch))


def _python_guard(
    rules: Mapping[str, object], variables: Mapping[str, str], scratch: str
) -> dict[str, str]:
    """Write the guard and its rules. Return the variable that makes Python import it."""
    folder = os.path.join(scratch, "python")
    os.makedirs(folder, exist_ok=True)
    shutil.copyfile(dotenv_guard.__file__, os.path.join(folder, "sitecustomize.py"))
    with open(os.path.join(folder, "rules.json"), "w", encoding="utf-8") as file:
        json.dump(rules, file)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [folder, variables.get("PYTHONPATH")]))}


def _refuse_unguarded_keys(files: EnvFiles, host_env: HostEnvironment) -> None:
    """Raise an AxError if the command plainly loads a file's key over our placeholder."""
    if not _UNGUARDED_LOAD.search(files.code):
        return
    for path, values in files.found.items():
        for name in sorted(provider_keys(values)):
            why = f"the command can load {name} from {host_env.shown(path)} over the environment"
            recovery = (
                "Nothing was started. Let the environment win over that file, "
                "or move the key out of it and export it."
            )
            raise AxError(E_CONFIG, "keep the provider's key from the command", why, recovery)


def _for_copilot(command: Sequence[str], urls: Mapping[str, str]) -> dict[str, str]:
    """Copilot CLI talks to GitHub unless it is given a provider of its own."""
    if not any(re.search(r"\bcopilot\b", os.path.basename(word)) for word in command[:3]):
        return {}
    return {
        "COPILOT_PROVIDER_BASE_URL": urls.get("COPILOT_PROVIDER_BASE_URL", urls["OPENAI_BASE_URL"]),
        "COPILOT_PROVIDER_API_KEY": PLACEHOLDER_KEY,
        "COPILOT_MODEL": os.environ.get("COPILOT_MODEL") or "gpt-5",
        "COPILOT_OFFLINE": "true",
    }


def _bedrock_notes(variables: Mapping[str, str]) -> tuple[str, ...]:
    if any("BEDROCK" in name and value not in ("", "0") for name, value in variables.items()):
        return ("Requests to Bedrock are signed for its own address, so they are not recorded.",)
    return ()
