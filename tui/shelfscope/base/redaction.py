"""Hides secrets in text and in JSON. `base/secrets` finds them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from shelfscope.base.secrets import secret_spans
from shelfscope.base.secrets.labels import is_secret_under
from shelfscope.base.secrets.logprobs import without_logprobs
from shelfscope.base.secrets.values import HIDDEN, compiled, is_distinctive

__all__ = ["HIDDEN", "Redactor", "Scrubber", "is_json", "secrets_in", "with_strings"]

# Redacting "1" or "on" wherever it occurs would garble a log, and hide nothing.
_MIN_LENGTH = 4
_SECRET_NAME = "(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|HEADERS"
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# A string of JSON, after its key if it has one.
_MEMBER = rf"(?:(?P<key>{_STRING})(?P<colon>\s*+:\s*+))?(?P<string>{_STRING})"
_SIGNATURE_KEYS = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")
_MEDIA = r"(?:data:[\w/+.;=-]{1,100},)?[A-Za-z0-9+/]{1000,}+={0,2}"
# A password of several words, which is too long to turn up in prose by chance.
_PHRASE = r"(?=.{16,200}$)\S+(?: +\S+)+"
# A remembered secret is looked up by this many of its first characters.
_START = 8
# Up to this many remembered secrets, it is quicker to search for each.
_FEW = 200
_MOST_CACHED = 100_000


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """The values of the environment variables whose names suggest a secret."""
    is_secret = compiled(_SECRET_NAME).search
    return [value for name, value in variables.items() if len(value) > 7 and is_secret(name)]


def is_json(text: str) -> bool:
    """Whether the text is a JSON object or list, as a call's arguments are."""
    if not compiled(r"\s*[\[{]").match(text):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def with_strings(text: str, change: Callable[[str, str], str]) -> str:
    """JSON text with `change(string, its key)` for each string.

    If a string changes, any log probabilities are emptied, because they spell out the old text.
    All else stays byte for byte.
    """

    def literal(written: str, key: str) -> str:
        old = json.loads(written) if "\\" in written else written[1:-1]
        new = change(old, key)
        if new == old:
            return written
        # A lone surrogate can be written only as an escape.
        return json.dumps(new, ensure_ascii=False).encode(errors="backslashreplace").decode()

    def member(found: re.Match[str]) -> str:
        if found["key"] is None:
            return literal(found["string"], "")
        value = literal(found["string"], found["key"][1:-1])
        return literal(found["key"], "") + found["colon"] + value

    changed = compiled(_MEMBER).sub(member, text)
    return text if changed == text else without_logprobs(changed)


def _hidden(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """The text with a mark for each span. Line ends are kept, so that lines keep their numbers."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], HIDDEN]
        if end > position:
            pieces.append("\n" * text.count("\n", max(start, position), end))
            position = end
    return "".join([*pieces, text[position:]])


class Redactor:
    """Hides the given values, and whatever the detector finds, in a message or a line of a log."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # A program may print a token without the "Bearer" before it.
        values = {part for secret in secrets for part in (secret, secret.removeprefix("Bearer "))}
        self._secrets = sorted((v for v in values if len(v) >= _MIN_LENGTH), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _hidden(text, [(span.start, span.end) for span in secret_spans(text)])


class Scrubber:
    """Hides secrets, and what `patterns` match, in the strings of one page or recording.

    It remembers each secret that cannot be an ordinary word, and hides it from then on wherever it
    occurs. So `learn` every string that is at hand before you `scrub` any. A string is searched
    once, and always gives the same result. `found` holds the different things that were hidden.
    """

    def __init__(self, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self.found: set[str] = set()
        self._patterns = patterns
        self._remembered: dict[str, set[str]] = defaultdict(set)
        # By a string and its key: where its secrets are until it is scrubbed, and then the result.
        self._spans: dict[tuple[str, str], list[tuple[int, int]] | None] = {}
        self._results: dict[tuple[str, str], str] = {}

    def learn(self, text: str, key: str = "") -> str:
        """Search a string, which is under `key` in some JSON. Return it as it is."""
        if (text, key) in self._spans or (text, key) in self._results or _is_opaque(text, key):
            return text
        if is_json(text):
            self._spans[text, key] = None
            return with_strings(text, self.learn)
        spans = self._spans[text, key] = self._search(text, key)
        for start, end in _outermost(spans):
            self.found.add(text[start:end])
        return text

    def scrub(self, text: str, key: str = "") -> str:
        """The string without its secrets. If it is JSON, it stays valid."""
        result = self._results.get((text, key))
        if result is None:
            self.learn(text, key)
            if (text, key) not in self._spans:
                return text
            spans = self._spans.pop((text, key))
            if spans is None:
                result = with_strings(text, self.scrub)
            else:
                result = _hidden(text, [*spans, *self._remembered_in(text)])
            if len(self._results) > _MOST_CACHED:
                self._results.clear()
            self._results[text, key] = result
        return result

    def _search(self, text: str, key: str) -> list[tuple[int, int]]:
        spans = [(span.start, span.end) for span in secret_spans(text)]
        if key.lower().endswith(("authorization", "cookie")):
            label = f"{key}: "
            in_header = (span for span in secret_spans(label + text) if span.start >= len(label))
            spans += [(span.start - len(label), span.end - len(label)) for span in in_header]
        elif key and is_secret_under(key, text):
            spans.append((0, len(text)))
        for start, end in spans:
            secret = text[start:end]
            if is_distinctive(secret) or compiled(_PHRASE).fullmatch(secret):
                self._remembered[secret[:_START]].add(secret)
        for pattern in self._patterns:
            spans += [found.span() for found in pattern.finditer(text) if found[0] not in HIDDEN]
        return spans

    def _remembered_in(self, text: str) -> Iterator[tuple[int, int]]:
        starts: Iterable[str] = self._remembered
        if len(self._remembered) > _FEW:
            every = (text[n : n + _START] for n in range(len(text)))
            starts = self._remembered.keys() & every
        for start in starts:
            at = text.find(start)
            while at >= 0:
                # A title may be cut short in the middle of a secret.
                cut = compiled(r"[^\s…]{10,200}+(?=…)").match(text, at)
                for secret in self._remembered[start]:
                    if text.startswith(secret, at):
                        yield at, at + len(secret)
                    elif cut and secret.startswith(cut[0]):
                        yield cut.span()
                at = text.find(start, at + _START)


def _is_opaque(text: str, key: str) -> bool:
    """Whether the string is media or a reasoning signature, which any change would break."""
    if key in _SIGNATURE_KEYS:
        return bool(compiled(r"[\w+/=-]*").fullmatch(text))
    is_media = key in ("data", "url", "image_url", "file_data", "result", "b64_json")
    return is_media and bool(compiled(_MEDIA).fullmatch(text))


def _outermost(spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The spans that lie within no other."""
    reached = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > reached:
            yield start, end
            reached = end
