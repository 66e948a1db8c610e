"""Matches today's findings to the rows of a version 1 baseline.

Such a row has a file, a code and the message of that time, with numbers masked. Messages have been
reworded since, so a row also excuses a finding whose subject its message names. The patterns here
describe that frozen format, never today's messages.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from shelfscope.base.jsontext import Record, text_of

_MASKED = re.compile(r"(?<![\w-])\d[\d,]*\b|; lost in .*")
# Where a message gave the name of its tool, server, key or path. Without this, the row for
# "fire has no input schema" would excuse a new tool that is called `input`.
_NAME_PATTERNS = (
    r"the (?:server|label|key|shelf|reading room names) '([^' ]+)",
    r"(?:it names|`\w+` points at) ([^ ]+?)(?:, which| )",
    r"(?:[a-z-]+: )?(?!its? )([^ `]+) (?:has|holds|lacks|seems|is `|in .+ is refused)",
)


def excused(
    rows: Iterable[Record],
    fingerprints: Sequence[tuple[str, str, tuple[str, ...]]],
    messages: Sequence[str],
) -> set[int]:
    """The indexes of the findings that the rows excuse. Each row excuses one finding."""
    unused: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for row in rows:
        file, code, old = (text_of(row.get(key)) for key in ("file", "code", "message"))
        unused[file, code, _name_in(old)].append(old)
        if code == "bad-yaml":
            # YAML that only lies under a `tools` folder has this code now.
            unused[file, "not-a-manifest", ""].append(old)
    found = set()
    for n, (file, code, _) in enumerate(fingerprints):
        message = _MASKED.sub("#", messages[n])
        if message in (candidates := unused[file, code, _name_in(message)]):
            candidates.remove(message)
            found.add(n)
    # A short subject may fit several rows, so the longest subjects choose first.
    for n, (file, code, subject) in sorted(
        enumerate(fingerprints), key=lambda item: -len(" ".join(item[1][2]))
    ):
        names = [form.partition(" ")[0] for part in subject for form in _spellings(part)]
        fitting = [
            old
            for name in (*names, "")
            for old in unused[file, code, name]
            if n not in found and all(_mentions(old, part) for part in subject)
        ]
        if fitting:
            old = min(fitting, key=len)
            unused[file, code, _name_in(old)].remove(old)
            found.add(n)
    return found


def _name_in(message: str) -> str:
    """The first word of the name that a version 1 message is about, or "" if it has none."""
    return next((found[1] for p in _NAME_PATTERNS if (found := re.match(p, message))), "")


def _spellings(text: str) -> tuple[str, str]:
    """`text` as a version 1 message held it: plain, or escaped inside quotes."""
    return _MASKED.sub("#", text), _MASKED.sub("#", repr(text)[1:-1])


def _mentions(message: str, text: str) -> bool:
    """Whether `text` is in `message`, and not only as a part of a longer name."""
    return any(
        re.search(rf"(?<![\w.-]){re.escape(form)}(?![\w-]|\.\w)", message)
        for form in _spellings(text)
    )
