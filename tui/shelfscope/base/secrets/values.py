"""Tells a value that may be a secret from a placeholder, a name in code, or an ordinary word."""

import re
from functools import cache
from typing import NamedTuple

HIDDEN = "‹hidden›"
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
SENTENCE = r"(?i)\b(?:the|a|an|is|to|of|for|or|must|not|your|enter|password|secret|key|token)\b"

_PLACEHOLDER = r"""(?ix)
    ‹hidden› | ^\W*$ | \.\.\. | … | \*\*\* | x{5} | ^x+$ | [-_]x{3,4}$
  | ^\$[{(] | ^\$(?-i:[A-Z_][A-Z_0-9]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d)$ | ^\$env: | \$\{ | \{\{
  | ^<[\w =.:-]+>?$ | ^<% | ^\[[a-z_ -]+\]?$ | \{[a-z_][\w.\[\]()]*\} | ^%\(?\w+[%)]s?$ | ^%s$
  | (?:^|[-_ ])(?:your|dummy|fake|insert|replace)[-_ ] | (?-i:^[yY]our[A-Z]) | [-_ ]here$
  | placeholder | redacted | ^(?:not?|un)[-_ ]?(?:set|needed|used|required|key|a-key|key-required)$
  | ^(?:sk-)?(?:(?:my|test|example|sample|some|the|new|old|api|access|auth)[-_ ]?){0,3}
     (?:key|token|secret|password|pass|pwd|value)?$
"""
# Types, constants, and words that stand where a value would.
_ORDINARY = """
    str string bytes int integer number bool boolean any object text varchar secretstr optional
    none null nil undefined true false yes no on off required hidden empty unknown missing invalid
    expired incorrect wrong todo tbd dummy fake ollama lm-studio anything username user bearer basic
    include omit same-origin inherit default enabled disabled await new self this
    read write
    scrubbed
"""


class Span(NamedTuple):
    """Where a secret is in a text, and what kind it is."""

    start: int
    end: int
    kind: str


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """A pattern, compiled at its first use so that importing the detector costs little."""
    return re.compile(pattern)


@cache
def _ordinary_words() -> frozenset[str]:
    return frozenset(_ORDINARY.split())


def is_placeholder(value: str) -> bool:
    """Whether the value only shows where a secret would go."""
    return value.lower() in _ordinary_words() or bool(compiled(_PLACEHOLDER).search(value[:300]))


def is_distinctive(value: str) -> bool:
    """Whether the value is so unlike a word that it can be hidden wherever it occurs."""
    if len(value) < 8 or compiled(r"\s").search(value):
        return False
    if compiled(r"[A-Za-z][a-z]*(?:[-_.][a-z]+)*|[A-Z_]+|[\d.]+").fullmatch(value):
        return len(value) >= 20
    return True


def is_random(value: str) -> bool:
    """Whether the value looks made by a machine: a long stretch that mixes letters and digits."""
    stretches = compiled(r"[A-Za-z0-9+/]{12,}").findall(value)
    return any(len(compiled(r"\d[A-Za-z]|[A-Za-z]\d").findall(each)) >= 2 for each in stretches)
