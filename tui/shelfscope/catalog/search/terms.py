"""Text to search terms, the same way for an entry and for a query."""

import json
import re
import unicodedata

from shelfscope.base.jsontext import levels
from shelfscope.catalog.search.ranking import WORD

CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Kana, Han, Hangul and Thai: words are not set apart by spaces, or carry endings with no stemmer.
_UNSPACED = (
    "[\u0e01-\u0e30\u3041-\u3096\u30a1-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0002ffff]+"
)

# English function words: articles, pronouns, auxiliaries, prepositions and conjunctions.
STOP_WORDS = frozenset(
    WORD.findall("""
    a about after again all also am an and any are as at be because been before being between both
    but by can could d did do does doing during each few for from had has have having he her here
    hers him his how i if in into is it its just ll m may me might more most must my myself no nor
    not of on once only or other our ours own please re s same shall she should so some such t than
    that the their theirs them then there these they this those through to too until us ve very was
    we were what when where which while who whom why will with would you your yours
    """)
)


def _grams(found: re.Match[str]) -> str:
    run = found[0]
    return " ".join(["", *run, *(run[at : at + 2] for at in range(len(run) - 1)), ""])


def terms(text: str, *, identifiers: bool = False) -> list[str]:
    """Lower-case words; unspaced scripts give single characters and pairs.

    With `identifiers`, a camelCase word gives its parts as well as itself.
    """
    text = re.sub(_UNSPACED, _grams, unicodedata.normalize("NFKC", text))
    words = WORD.findall(text.lower())
    if identifiers and CAMEL.search(text):
        whole = set(words)
        words += [w for w in WORD.findall(CAMEL.sub(" ", text).lower()) if w not in whole]
    return words


def content(words: list[str]) -> list[str]:
    """The words that are not stop words."""
    return [word for word in words if word not in STOP_WORDS]


def parameter_text(schema: str) -> tuple[str, str]:
    """The names of a schema's parameters, and their descriptions and choices, at any depth."""
    names: list[str] = []
    prose: list[object] = []
    for level in levels(json.loads(schema or "{}")):
        for node in level:
            if isinstance(node, dict):
                if isinstance(properties := node.get("properties"), dict):
                    names += properties
                if isinstance(choices := node.get("enum"), list):
                    prose += choices
                prose.append(node.get("description"))
    return " ".join(names), " ".join(text for text in prose if isinstance(text, str))
