"""The variables that name a provider's base URL, and the recorder's address for each."""

import re
from collections.abc import Collection, Mapping
from types import MappingProxyType

from shelfscope.proxy.upstreams import ANTHROPIC, Upstreams

OPENAI = "https://api.openai.com/v1"
GEMINI = "https://generativelanguage.googleapis.com"
# Each SDK's variable, with its prefix, its default and the names that frameworks read instead.
BASE_URLS = {
    "ANTHROPIC_BASE_URL": ("anthropic", ANTHROPIC, ("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")),
    "OPENAI_BASE_URL": ("openai", OPENAI, ("OPENAI_API_BASE",)),
    "GOOGLE_GEMINI_BASE_URL": ("gemini", GEMINI, ("GEMINI_API_BASE",)),
}
# The keys that are sent to each of those addresses.
KEYS_FOR = {
    "ANTHROPIC_BASE_URL": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "OPENAI_BASE_URL": ("OPENAI_API_KEY",),
    "GOOGLE_GEMINI_BASE_URL": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
# These have no default, so they are redirected only if they are set.
OTHER_URLS = (
    "AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE", "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_FOUNDRY_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "COPILOT_PROVIDER_BASE_URL",
    "LITELLM_PROXY_API_BASE",
)  # fmt: skip
# Each variable with its aliases. The first that is set decides where a request goes.
URL_FAMILIES = (
    *((name, *aliases) for name, (_, _, aliases) in BASE_URLS.items()),
    *((name,) for name in OTHER_URLS),
)
URL_VARIABLES = frozenset(name for family in URL_FAMILIES for name in family)
# LiteLLM's aliases may end with a path that the provider's own SDK adds by itself.
_ADDED_BY_SDK = {"ANTHROPIC_API_BASE": "/v1/messages/?$", "GEMINI_API_BASE": "/v1(beta)?/?$"}


def base_urls(
    variables: Mapping[str, str],
    upstreams: Upstreams,
    without_aliases: Collection[str] = (),
    files: Mapping[str, str] = MappingProxyType({}),
) -> dict[str, str]:
    """Each variable that names a base URL, with the recorder's address for it.

    An unset variable takes its alias's upstream, unless it is one of `without_aliases`: a host
    reads only its own variable. `files` names the file that a variable came from, for messages.
    """

    def add(prefix: str, name: str, url: str) -> str:
        return upstreams.add(prefix, url, f"{name} in {files[name]}" if name in files else name)

    found = {}
    for name, (prefix, default, aliases) in BASE_URLS.items():
        set_aliases = [alias for alias in aliases if variables.get(alias)]
        if variables.get(name):
            found[name] = add(prefix, name, variables[name])
        elif set_aliases and name not in without_aliases:
            alias = set_aliases[0]
            url = re.sub(_ADDED_BY_SDK.get(alias, "$"), "", variables[alias])
            found[name] = add(prefix, alias, url)
        else:
            found[name] = upstreams.add(prefix, default, "the default")
        for alias in set_aliases:
            found[alias] = add(prefix, alias, variables[alias])
    for name in filter(variables.get, OTHER_URLS):
        found[name] = add(name.rsplit("_", 1)[0], name, variables[name])
    return found
