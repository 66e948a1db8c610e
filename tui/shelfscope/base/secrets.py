"""Finds text that looks like a secret, with the patterns of detect-secrets and a few newer ones."""

import re
from collections.abc import Iterator
from functools import cache

# The model providers' own keys, which detect-secrets does not know.
_NEWER = {
    "Anthropic key": r"sk-ant-[\w-]{20,}",
    "OpenAI key": r"\bsk-(?:proj-|svcacct-|or-v1-)?(?=[\w-]*\d)[A-Za-z0-9][\w-]{31,}",
    "Google key": r"\bAIza[\w-]{35}",
    "GitHub token": r"\bgithub_pat_\w{30,}",
    "Hugging Face token": r"\bhf_[A-Za-z0-9]{30,}",
    # detect-secrets matches only the first line of one.
    "Private Key": r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s\\+/=]*(?:-----END [A-Z ]*-----)?",
}
# Its other detectors go by a nearby word or by entropy, which most prompts would set off.
_DETECTORS = (
    "AWSKeyDetector", "AzureStorageKeyDetector", "BasicAuthDetector", "DiscordBotTokenDetector",
    "GitHubTokenDetector", "GitLabTokenDetector", "JwtTokenDetector", "MailchimpDetector",
    "NpmDetector", "OpenAIDetector", "PypiTokenDetector", "SendGridDetector", "SlackDetector",
    "SquareOAuthDetector", "StripeDetector", "TwilioKeyDetector",
)  # fmt: skip


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    found = [(kind, re.compile(pattern)) for kind, pattern in _NEWER.items()]
    for kind, detector in get_mapping_from_secret_type_to_class().items():  # type: ignore[var-annotated]
        if detector.__name__ in _DETECTORS:
            found += [(kind, pattern) for pattern in detector().denylist]
    return found


def find_secrets(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each likely secret."""
    for kind, pattern in _patterns():
        for found in pattern.finditer(text):
            yield kind, found[0]
