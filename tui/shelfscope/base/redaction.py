"""Removes secrets from text that comes from outside, before it is quoted."""

import re
from collections.abc import Iterable, Mapping

HIDDEN = "‹hidden›"
# Redacting "1" or "on" wherever it occurs would garble a log, and hide nothing.
_MIN_LENGTH = 4
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|HEADERS", re.IGNORECASE)
# Secrets that we were never told of, but whose surroundings give them away. Group 1 is kept.
_BY_CONTEXT = re.compile(
    r"(\bBearer |\b[a-z]{2,10}://[^\s/:@]{1,100}:(?=[^\s/@]{4,200}@)|[?&](?:key|token)="
    r"|--[\w-]{0,20}(?:key|token|secret|password) (?=[\w.~+/-]*\d)"
    r"|(?:api[_-]?key|token|secret|password)\\?[\"']? ?[=:] ?\\?[\"']?(?=[\w.~+/-]*\d))"
    r"[\w.~+/=%-]{8,}",
    re.IGNORECASE,
)


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values of the environment variables whose names suggest a secret."""
    return [v for name, v in variables.items() if len(v) > 7 and _SECRET_NAME.search(name)]


class Redactor:
    """Hides the given values, and anything that is labelled as a key, a token or a password."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # A program may print a token without the "Bearer" before it.
        values = {part for secret in secrets for part in (secret, secret.removeprefix("Bearer "))}
        self._secrets = sorted((v for v in values if len(v) >= _MIN_LENGTH), key=len, reverse=True)

    @staticmethod
    def by_context(text: str) -> list[str]:
        """The values in `text` that are labelled as secrets."""
        return [found[0].removeprefix(found[1]) for found in _BY_CONTEXT.finditer(text)]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _BY_CONTEXT.sub(rf"\1{HIDDEN}", text)
