"""Finds a password that has spaces in it and no quotes round it, as settings files allow."""

from collections.abc import Iterator

from shelfscope.base.secrets.values import SENTENCE, Span, compiled, is_placeholder

_WORD = r"""[^\s;=#"'`|<>(){}\[\]/\\$&*+-](?:[^\s;="`(){}\[\]]{0,60}+)"""
# A name for a password, and then two or more words up to the end of the setting.
_SETTING = rf"""(?x)
    (?:pass(?:word|wd|phrase)?|pwd|secret)(?:_?\d{{1,3}})?
    [ \t]{{0,40}}+(?P<joint>=|:[ \t])[ \t]{{0,40}}+
    (?P<phrase>{_WORD}(?:[ ]{{1,3}}{_WORD}){{1,23}}+)
    (?=[ \t]{{0,80}}+(?:[\r\n;]|(?<=\s)\#|$))
"""
# What stands before the end of that name: the start of a line with its number or a diff's sign,
# or else the previous part of a connection string.
_NAME_STARTS = r"(?:\n[\s\d→|:+-]*+(?:export )?|=[^;\n]*;)(?P<name>[A-Za-z_][\w.-]*+)\Z"
_LONGEST_MARGIN = 120
# In `PGPASSWORD=x psql shop`, the words after the first are a command.
_COMMAND = (
    r"(?:psql|pg_\w+|mysql\w*|mongo\w*|redis-\w+|python[\d.]*|node|npm|npx|yarn|pnpm|uv|make|docker"
    r"|sh|bash|ruby|rails|bundle|php|java|go|cargo|pytest|flask|uvicorn|sudo|ssh\w*|\S+\.sh|\./\S+)"
)
_TYPE_OR_KEYWORD = r"(?i)(?:await|new|str|string|bytes|bool|boolean|int|optional|required),?"
_CODE_WORD = r"\b(?:if|else|and|as|in|from|with|be|was|has|used|when)\b|\w\.[A-Za-z]|[,.:]$"


def phrases(text: str, lower: str) -> Iterator[Span]:
    """The passwords of several words in a text. `lower` is the same text in lower case."""
    for found in compiled(_SETTING).finditer(lower):
        margin_start = max(0, found.start() - _LONGEST_MARGIN)
        before = text[margin_start : found.start("joint")].rstrip()
        if margin_start == 0:
            before = f"\n{before}"
        start, end = found.span("phrase")
        named = compiled(_NAME_STARTS).search(before)
        if named and _is_password(named["name"], found["joint"], text[start:end]):
            yield Span(start, end, "Password")


def _is_password(name: str, joint: str, phrase: str) -> bool:
    first, second, *_ = phrase.split()
    if is_placeholder(phrase) or compiled(_COMMAND).fullmatch(second):
        return False
    is_variable = name.isupper() and joint == "="
    is_pass_variable = is_variable and compiled(r"(?<!FIRST)(?<!SECOND)_PASS$").search(name)
    if name.lower().endswith("pass") and not is_pass_variable:
        # Words such as "bypass" and "first_pass" name no password.
        return False
    if name in ("PWD", "OLDPWD"):
        return False
    if is_variable:
        return True
    # Under any other name, the words may be code, a message or a parameter's description.
    is_prose = compiled(SENTENCE).search(phrase) or compiled(_CODE_WORD).search(phrase)
    return not is_prose and not compiled(_TYPE_OR_KEYWORD).fullmatch(first)
