"""Finds the credentials that a request carries, so that none of them is ever stored."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, unquote, urlsplit

from shelfscope.base.secrets.values import is_distinctive, is_placeholder, is_random

_CREDENTIAL_NAME = re.compile("auth|key|token|secret|cookie|pass|credential|^sig|^code$")
# These may hold a random value that is no credential, and that a body may rightly repeat.
_HARMLESS_NAME = re.compile(
    "(?:^|[-_])id$|session|thread|trace|baggage|idempotency|metadata|model|deployment|project"
    "|organization|beta|version|^(?:host|user-agent|referer|origin)$|^(?:content|accept|x-stainless)"
)


def credentials_in(named_values: Iterable[tuple[str, str]], address: str) -> frozenset[str]:
    """The credentials in a request's headers, query and address. A placeholder is not one."""
    parts = urlsplit(address)
    pairs = [*named_values, *parse_qsl(parts.query)]
    pairs += [("password", unquote(parts.password or "")), ("user", parts.username or "")]
    found = {value for name, whole in pairs for value in _in_value(name.lower(), whole)}
    return frozenset(found)


def _in_value(name: str, whole: str) -> Iterator[str]:
    if "cookie" in name:
        values = (cookie.partition("=")[2].strip('" ') for cookie in whole.split(";"))
        yield from filter(is_distinctive, values)
        return
    scheme, _, value = whole.strip().rpartition(" ")
    if _CREDENTIAL_NAME.search(name) and "idempotency" not in name:
        yield from filter(_is_real, [value, *_basic_parts(scheme, value)])
    elif not _HARMLESS_NAME.search(name) and (is_random(value) or scheme.lower() == "bearer"):
        yield from filter(_is_real, [value])


def _basic_parts(scheme: str, value: str) -> Iterator[str]:
    """The password in a Basic credential, or its name if that is all that it has."""
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            name, _, password = base64.b64decode(value).decode().partition(":")
            yield password or name


def _is_real(value: str) -> bool:
    """Whether a credential is more than a word such as `test`, which prose may hold too."""
    if value.isdigit() or value.isalpha():
        return len(value) >= 9 and not is_placeholder(value)
    has_digit = any(character.isdigit() for character in value)
    return len(value) >= 20 or (len(value) >= (6 if has_digit else 9) and not is_placeholder(value))
