"""Tells which model provider issued a key, where the way that the key starts makes that plain."""

import re
from collections.abc import Iterable

# Forms that several services share, such as a bare `sk-`, are left out.
KEY_STARTS = {
    "Anthropic": "sk-ant-",
    "OpenAI": "sk-(?:proj|svcacct|admin)-",
    "OpenRouter": "sk-or-",
    "Groq": "gsk_",
    "xAI": "xai-",
    "Fireworks": "fw_",
    "Perplexity": "pplx-",
    "Cerebras": "csk-",
    "NVIDIA": "nvapi-",
    "Together": "tgp_v1_",
    "Vercel": "vck_",
    "Hugging Face": "hf_",
    "Google": "AIza",
    "GitHub": "gh[opsu]_|github_pat_",
    "Databricks": "dapi[0-9a-f]{32}",
}
_DEFAULT_HOSTS = {
    "api.anthropic.com": "Anthropic",
    "api.openai.com": "OpenAI",
    "generativelanguage.googleapis.com": "Google",
}
_KEY_FIELDS = ("authorization", "x-api-key", "api-key", "x-goog-api-key", "key")


def misdirected_key(host: str, fields: Iterable[tuple[str, str]]) -> str:
    """Why a request must not go to a provider's default `host`, or an empty string if it may.

    `fields` are its headers and its query. Another service's key in them means that the command
    had that service's address from somewhere that we did not see.
    """
    provider = _DEFAULT_HOSTS.get(host)
    if provider is None:
        return ""
    keys = [value.rpartition(" ")[2] for name, value in fields if name.lower() in _KEY_FIELDS]
    for owner, start in KEY_STARTS.items():
        if owner != provider and any(re.match(start, key) for key in keys):
            return (
                f"the request was not sent to {host}, because its key is from {owner}; "
                "export that service's base URL, such as OPENAI_BASE_URL, before you start"
            )
    return ""
