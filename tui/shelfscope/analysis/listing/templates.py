"""Finds the text that many messages share, such as a template's, and what one message adds.

Messages are compared by their sentences. Two sentences have the same *shape* if they differ only in
numbers, ids and names, so a template's sentence is recognised even if it holds a clock.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from shelfscope.runs.asks import WRAPPER_LINE

# Text is shared if at least this part of the messages has it.
MOST = 0.6
# A template is learnt from so many messages, however many there are.
_SAMPLE_SIZE = 40
# Inside a sentence, fewer shared words in a row than this are taken for chance.
_SHORTEST_PHRASE = 6
# A name or a number has fewer letters than this, and a request usually has more.
_LETTERS_OF_A_REQUEST = 12
# A sentence of up to this length is kept whole, if little would be left of it.
_SHORT_SENTENCE = 100
# A name has at most so many words. A known sentence needs so many others to be recognised by.
_LONGEST_NAME = 4
_FEWEST_AROUND_A_NAME = 3
_SENTENCE_END = re.compile(r"(?<=[.!?:\]|]) |\n|(?<=[。！？：])")
_COLONS = (":", "\N{FULLWIDTH COLON}")
_VARIES = re.compile(r"[\d@]")
_VALUE = re.compile(r"=\S+")
_WITHOUT_DIGITS = re.compile(r"(?<!\S)[^\s\d]+(?!\S)")
_LETTER = re.compile(r"[^\W\d_]")
_LABEL_OF_THE_ASK = re.compile(
    r"(?i)(\b|_)(message|question|request|query|task|issue|problem|says?|said|writes|wrote|asks"
    r"|asked|body)\W{0,2}:$|^(\w+ )?(message|question|request|query|task)$"
    r"|^<(\w+_)?(message|question|request|query|task)>$"
)


class _Piece(NamedTuple):
    """A sentence, or a part of one."""

    text: str
    # Whether most messages have it, with any numbers and names; and whether they have it exactly.
    is_shared: bool
    is_exact: bool = False


@dataclass(frozen=True)
class Template:
    """What most of some messages have in common."""

    sentences: frozenset[str]
    shapes: frozenset[str]
    # The last words of sentences that end in a colon, such as "Message:".
    labels: frozenset[str]
    # Each three words in a row, by which the shared part of a sentence is found.
    triples: frozenset[tuple[str, ...]]


def letters_in(text: str) -> int:
    """How much a text says: the letters of its words, without those of ids."""
    return len(_LETTER.findall("".join(_WITHOUT_DIGITS.findall(text[:400]))))


def is_request(text: str) -> bool:
    """Whether a text is long enough to be more than a name, a number or a "thank you"."""
    return letters_in(text) >= _LETTERS_OF_A_REQUEST


def _sentences(message: str) -> list[str]:
    return list(filter(None, map(str.strip, _SENTENCE_END.split(message))))


def shape_of(text: str) -> str:
    """The text with one `#` for each run of numbers, ids and names."""
    words: list[str] = []
    for word in _VALUE.sub("= 0", text).split():
        is_name = bool(words) and word[0].isupper() and not word.endswith(_COLONS)
        if not (is_name or (word.isascii() and _VARIES.search(word))):
            words.append(word if word.isascii() else re.sub(r"\d+", "#", word))
        elif words[-1:] != ["#"]:
            words.append("#")
    return " ".join(words)


def _shapes(sentence: str, fewest_kept: int, longest_blank: int = _LONGEST_NAME) -> Iterator[str]:
    """A sentence's shape, and that shape with a `#` in place of any few words in a row.

    This finds what no capital letter gives away, such as the names "li wei" and "山田 太郎".
    """
    shape = shape_of(sentence)
    yield shape
    if len(sentence) > _SHORT_SENTENCE:
        return
    words = shape.split()
    for length in range(1, min(longest_blank, len(words) - fewest_kept) + 1):
        for n in range(len(words) - length + 1):
            yield " ".join([*words[:n], "#", *words[n + length :]])


def _triples(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(words, words[1:], words[2:], strict=False)


def template_of(messages: Sequence[str]) -> Template | None:
    """What most of the different messages share, or None if they share nothing."""
    different = list(dict.fromkeys(messages))
    # The step is a power of two, so the sample seldom changes when a message is added.
    step = 1 << (len(different) // _SAMPLE_SIZE).bit_length()
    return _learn(tuple(different[::step]))


@lru_cache(maxsize=64)
def _learn(sample: tuple[str, ...]) -> Template | None:
    sentences, shapes, labels = Counter[str](), Counter[str](), Counter[str]()
    triples = Counter[tuple[str, ...]]()
    for message in sample:
        own = set(_sentences(message))
        sentences.update(own)
        shapes.update({shape for each in own for shape in _shapes(each, _SHORTEST_PHRASE)})
        labels.update({each.split()[-1] for each in own if each.endswith(_COLONS)})
        triples.update({triple for each in own for triple in _triples(each.split())})
    least = max(2, MOST * len(sample))
    template = Template(
        frozenset(key for key, times in sentences.items() if times >= least),
        frozenset(key for key, times in shapes.items() if times >= least),
        frozenset(key for key, times in labels.items() if times >= least),
        frozenset(key for key, times in triples.items() if times >= least),
    )
    return template if template.shapes or template.labels or template.triples else None


def _pieces(sentence: str, template: Template) -> list[_Piece]:
    """A sentence, cut where its shared words start and end."""
    if sentence in template.sentences or WRAPPER_LINE.match(sentence):
        return [_Piece(sentence, is_shared=True, is_exact=True)]
    words = sentence.split()
    if words[-1] in template.labels:
        label = _Piece(words[-1], is_shared=True, is_exact=True)
        return [_Piece(" ".join(words[:-1]), is_shared=False), label] if words[1:] else [label]
    covered = [False] * len(words)
    for n, triple in enumerate(_triples(words)):
        if triple in template.triples:
            covered[n : n + 3] = True, True, True
    # Only a sentence that has some of the template's words is worth the longer search.
    if any(covered):
        shapes = _shapes(sentence, _FEWEST_AROUND_A_NAME)
    else:
        shapes = _shapes(sentence, _SHORTEST_PHRASE, longest_blank=1)
    is_filled_in = not template.shapes.isdisjoint(shapes)
    marked: list[tuple[bool, str]] = []
    for is_covered, group in groupby(zip(covered, words, strict=True), key=lambda pair: pair[0]):
        phrase = [word for _, word in group]
        marked.append((is_covered and len(phrase) >= _SHORTEST_PHRASE, " ".join(phrase)))
    own = " ".join(text for is_exact, text in marked if not is_exact)
    if len(sentence) <= _SHORT_SENTENCE and not is_request(own):
        return [_Piece(sentence, is_filled_in)]
    # A long message is stored without its middle, and the cut falls inside some word.
    return [
        _Piece(text, is_filled_in or is_exact or _is_cut_word(text), is_exact)
        for is_exact, text in marked
    ]


def _is_cut_word(text: str) -> bool:
    return " " not in text and (text.startswith("…") or text.endswith("…"))


def _stretches(pieces: Sequence[_Piece], exactly: bool) -> list[str]:
    """Each stretch of a message's own text. With `exactly`, a filled-in sentence is its own."""

    def is_own(piece: _Piece) -> bool:
        return not (piece.is_exact if exactly else piece.is_shared)

    stretches = (list(group) for own, group in groupby(pieces, is_own) if own)
    return [" ".join(piece.text for piece in stretch) for stretch in stretches]


def _is_label(piece: _Piece) -> bool:
    return piece.is_exact and piece.text.endswith(_COLONS)


def _labelled_ask(pieces: Sequence[_Piece]) -> str:
    """The message's own text after the last label such as "Message:" that is followed by any."""
    end = len(pieces)
    for n in reversed(range(len(pieces))):
        if pieces[n].is_exact and _LABEL_OF_THE_ASK.search(pieces[n].text[-40:]):
            section = pieces[n + 1 : end]
            found = _stretches(section, exactly=False) or _stretches(section, exactly=True)
            if found:
                return found[0]
        if _is_label(pieces[n]):
            end = n
    return ""


class OwnText(NamedTuple):
    """What a message adds to a template."""

    # The request in it. It is empty if the message only fills in numbers and names.
    request: str
    # What it fills in, with the sentences around that.
    details: str


@lru_cache(maxsize=32_768)
def own_text(message: str, template: Template) -> OwnText:
    """What `message` adds to the template. All of it is its own if it does not follow it."""
    pieces = [piece for each in _sentences(message) for piece in _pieces(each, template)]
    if not any(piece.is_shared for piece in pieces):
        return OwnText(message, message)
    details = " ".join(_stretches(pieces, exactly=True))
    if labelled := _labelled_ask(pieces):
        return OwnText(labelled, details)
    stretches = _stretches(pieces, exactly=False)
    if not pieces[0].is_shared and is_request(stretches[0]) and not any(map(_is_label, pieces)):
        return OwnText(stretches[0], details)
    longest = max(stretches, key=letters_in, default="")
    return OwnText(longest if is_request(longest) else "", details)
