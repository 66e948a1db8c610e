"""The one detector of secrets. `base/redaction.py` hides what it finds.

A secret is known by its own form (`forms.py`), or by what stands beside it (`labels.py`). Every
pattern is anchored or bounded, so that the work is linear in the text.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator

from shelfscope.base.secrets.forms import by_form
from shelfscope.base.secrets.labels import by_label
from shelfscope.base.secrets.values import Span

# An escape of JSON or of a program's string, however many times it was escaped again.
_ESCAPE = re.compile(r"""\\(?<!\\\\)\\*+(?:([nrt"'/])|u([0-9a-fA-F]{4}))""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def secret_spans(text: str) -> list[Span]:
    """Where the likely secrets are. The spans may overlap."""
    # After each escape: the offset in the plain text, and how much longer `text` is by then.
    offsets, shifts = [0], [0]

    def unescaped(escape: re.Match[str]) -> str:
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        offsets.append(escape.end() - shifts[-1])
        return _ESCAPED.get(escape[1], escape[1]) if escape[1] else chr(int(escape[2], 16))

    def in_text(offset: int) -> int:
        return offset + shifts[bisect_right(offsets, offset) - 1]

    plain = _ESCAPE.sub(unescaped, text)
    spans = (*by_form(plain), *by_label(plain))
    return [Span(in_text(span.start), in_text(span.end), span.kind) for span in spans]


def find_secrets(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each likely secret."""
    for span in secret_spans(text):
        yield span.kind, text[span.start : span.end]
