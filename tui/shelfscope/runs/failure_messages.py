"""Reduces the text of a failed call to a short message that is the same each time it happens."""

import json
import re
import string
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from itertools import groupby, takewhile

from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip

# So many characters of a failure's text are read, and so many are kept.
_MOST_READ = 400
_LENGTH = 80
_SECRET_CHARACTERS = string.ascii_letters + string.digits + "_-+="
_TRACEBACK = "Traceback (most recent call last)"
_EXCEPTION_LINE = re.compile(r"^[\w.]+(?:Error|Exception|Exit|Interrupt)\b.*", re.MULTILINE)
# What a host writes before a command's output.
_COMMAND_HEADER = re.compile(
    r"\A(?:(?:Error: )?(?:Exit code|Wall time|Chunk ID|Process exited with code"
    r"|Original token count|Total output lines):? [\w.-]+(?: seconds)?\s+|Output:\s+)+(?=\S)"
)
# A result that is JSON has its line ends, its quotes and often all but ASCII as escapes.
_ESCAPES = re.compile(r'(?:\\["\\/nrt]|\\u[0-9a-fA-F]{4})+')
_JSON_START = re.compile(r'\{|\[\s*["{\[]')
_TAG = re.compile(r"</?\w+>")
_QUOTED_PATH = re.compile(r"""(['"`])(?:[~.]{0,2}/|[A-Za-z]:\\)[^'"`\n]*\1""")
# A word may hold a colon or a comma, as do a time, a URL and a large number.
_WORD = re.compile(r"""[^\s'"`(),:;<>=\[\]{}]+(?:(?::(?=[\d/\\])|,(?=\d))[^\s'"`(),:;<>\]}]+)*""")
# In Chinese, Japanese and Korean, a number or a path is part of a longer word.
_UNSPACED_SCRIPT = re.compile(r"[^/\\]*[\u3000-\u9fff\uac00-\ud7af]")
_ASCII_WORD = re.compile(r"[!-~]+")
_FILE_NAME = re.compile(
    r"[\w.-]*\.(?:[chmr]|[cm]?[jt]sx?|py|go|rs|rb|java|kt|cpp|cs|php|sh|sql|md|txt|jsonl?|ya?ml"
    r"|toml|ini|cfg|env|lock|log|csv|xml|html?|s?css|pdf|png|jpe?g|svg|ipynb|docx?|xlsx?|zip)"
)
_ID = re.compile(r"\d|\w@\w|^[a-f]{8,}$|^[a-z]+_(?=.*[a-z][A-Z].*[a-z][A-Z])[A-Za-z]{10,}$")
# An HTTP status names the cause, so it is kept.
_ERROR_STATUS = re.compile(r"[45]\d\d")
_STATUS_LABEL = re.compile(r"(?i)\b(HTTP( error)?|status([ _]?code)?)\W{1,4}$")
# Claude Code's Edit repeats the text that it looked for.
_QUOTED_INPUT = re.compile(r"\nString: .*", re.DOTALL)
# Words are taken for names once so many messages differ in nothing else.
_FEWEST_NAMES = 3
# A long name moves the cut at a message's end, so cut messages are compared by so many characters.
_COMPARED_OF_CUT = 50
_PHRASE = re.compile(r"[^\W\d_]+(?:[ '\u2019-][^\W\d_]+)*")
_CAUSE = re.compile(r"Error|Exception|Timeout|Denied|Invalid")
_STATUS_PHRASES = frozenset(status.phrase for status in HTTPStatus)


def failure_message(text: str) -> str:
    """The gist of a failure's text, without secrets, or the paths, ids and numbers that vary."""
    if _TRACEBACK in text[:_MOST_READ]:
        # All tracebacks start alike, and the error is at the end.
        text = next(reversed(_EXCEPTION_LINE.findall(text[-4000:])), text)
    start = text[:_MOST_READ]
    if len(text) > _MOST_READ:
        # The word that was cut might be the start of a secret, which no pattern would match.
        start = start.rstrip(_SECRET_CHARACTERS)
    return _unvarying_text(start)


@lru_cache(maxsize=1024)
def _unvarying_text(start: str) -> str:
    """It is cached, because a run often fails in the same way many times."""
    text = Redactor()(start)
    if _JSON_START.match(text):
        text = _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
        # An escape may have kept a secret from being recognised.
        text = Redactor()(text)
    text = _COMMAND_HEADER.sub("", _TAG.sub(" ", text).strip())
    text = _QUOTED_PATH.sub(r"\1/\1", _QUOTED_INPUT.sub("", text))
    text = " ".join(text.split())
    message, end = "", 0
    for found in _WORD.finditer(text):
        message += text[end : found.start()] + _unvarying_word(found)
        end = found.end()
        if len(message) > _LENGTH:
            break
    return clip(message + text[end:], _LENGTH)


def _unvarying_word(found: re.Match[str]) -> str:
    """A word, or a stand-in for it if it is a path, a number or an id."""
    if _UNSPACED_SCRIPT.match(found[0]):
        return _ASCII_WORD.sub(_unvarying_word, found[0])
    word = found[0].rstrip(".!?")
    punctuation = found[0][len(word) :]
    if "/" in word or "\\" in word or _FILE_NAME.fullmatch(word):
        return "PATH" + punctuation
    is_status = _ERROR_STATUS.fullmatch(word) and _STATUS_LABEL.search(
        found.string[: found.start()]
    )
    return "N" + punctuation if _ID.search(word) and not is_status else found[0]


def without_names(messages: Iterable[str]) -> dict[str, str]:
    """One text for each of those messages that differ only in a name, such as a customer's."""
    alike: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for message in set(messages):
        parts = _split_at_names(message)
        if len(parts) > 1:
            key = "\n".join(parts[::2])
            alike[key[:_COMPARED_OF_CUT] if message.endswith("…") else key][message] = parts
    merged: dict[str, str] = {}
    for group in alike.values():
        if len(group) >= _FEWEST_NAMES:
            merged |= dict.fromkeys(group, _shared_text(list(group.values())))
    return merged


def _shared_text(split_messages: list[list[str]]) -> str:
    """What the messages share, with NAME for each name that varies, up to any other difference."""
    text = ""
    for n, parts in enumerate(zip(*split_messages, strict=False)):
        if len(set(parts)) == 1:
            text += parts[0]
        elif n % 2:
            text += "NAME"
        else:
            columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*parts, strict=False))
            start = "".join(letters[0] for letters in columns)
            return text + start.rstrip("…") + "…"
    return text


def _split_at_names(message: str) -> list[str]:
    """The message in parts, of which every second one may be a name inside a sentence."""

    def set_apart(phrase: re.Match[str]) -> str:
        rows = [(kind, " ".join(row)) for kind, row in groupby(phrase[0].split(), _may_be_name)]
        return " ".join(
            f"\n{words}\n" if is_name and n and words not in _STATUS_PHRASES else words
            for n, (is_name, words) in enumerate(rows)
        )

    return _PHRASE.sub(set_apart, message).split("\n")


def _may_be_name(word: str) -> bool:
    """Whether a word starts with a capital, or is in a script that has none."""
    return not (word[0].islower() or word.isupper() or _CAUSE.search(word))
