"""Finds the secrets that their surroundings give away: a name, a header, a URL or a command.

detect-secrets has a rule for names too, but it needs to know a file's language, takes
`password: str` for a secret, and is not linear in a long line.
"""

import re
from collections.abc import Iterator

from shelfscope.base.secrets.phrases import phrases
from shelfscope.base.secrets.values import (
    SENTENCE,
    UUID,
    Span,
    compiled,
    is_distinctive,
    is_placeholder,
    is_random,
)

# A name's telling word, the rest of the name, and what joins it to its value. It is matched against
# the text in lower case, which is quicker than ignoring case.
_LABEL = r"""(?x)
    (?:key|token|secret|pass|pw|credential|auth|salt|pepper|pat)(?P<rest>[a-z0-9_-]{0,30}+)
    (?P<joint>
        (?P<closed>["'`])?[\]*]{0,2}[ \t]{0,40}+(?::[ ]?(?:str|string|secretstr)[ ]?)?
            (?:=>|[:?]?=(?!=)|:(?!:)\*{0,2})[ \t]{0,40}+(?:[|>]-?\r?\n[ \t]{1,40}+)?
      | ["']?,?\s{1,40}+["']?value["']?[ ]?[:=][ ]?
      | ["'],[ ]?(?=["'])
      | >(?=[^<\n]{1,200}</)
      | (?P<space>[ ]is:?[ ]|[ \t]{1,8}+)
    )
"""
_VALUE = r"""(?x)
    [bfr]?(?P<quote>["'`])(?P<quoted>[^\n]{0,300}?)(?P=quote)(?!\w)
  | ["'`]?(?P<bare>(?:[^\s"'`<;&,]|[;&,<](?![\w ]{1,30}=|/|\s|$)|'(?=\w))++)
"""
# A value that is no secret is searched for other names, unless it is longer than this.
_LONGEST_REREAD = 200
_PASSWORD_NAME = r"(?:pass(?:word|wd|phrase|code)|(?:^|_)pass|(?<!old)pwd|_pw|secret)(?:_?\d+)?$"
_KEY_NAME = (
    r"(?:(?:api|access|secret|private|priv|auth|encryption|signing|master|license|role|account"
    r"|client|service|app|admin|subscription|session|shared|openai)_?key(?:_base|_data|s)?"
    r"|token|_pat|(?:^|_)(?:auth|salt|pepper|credentials?))(?:_?\d+)?$"
)
_LOOSE_NAME = r"(?:^|_)(?:key|token|secret|password|pass)(?:_|$)"
_HARMLESS_NAME = (
    r"(?:^|_)(?:public|publishable|primary|foreign|sort|partition|cache|idempotency|page|next"
    r"|continuation|cursor|object|s3|row|eos|bos|pad|unk|stop|max|first|second)_(?:key|token|pass)"
    r"|_(?:id|ids|name|path|file|dir|url|uri|type|hash|sha\d*|digest|fingerprint|arn|address)$"
)
# Code that gets a secret from elsewhere: a call, an index, an attribute, or a variable's name.
_REFERENCE = r"""(?x)
    [(\[{!&*]?[A-Za-z_][A-Za-z_]*\d{0,2}(?:(?:\??\.|::|->)[A-Za-z_]\w*)*!?[(\[<][\w.,='\[(-]*+[\])>]*+[.\w()]*
  | [$@]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+\d?)+[!)}\]]*
  | [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+[)}\]]*
  | (?:[a-z_]*_|api)?(?:key|token|secret|password|passwd|pwd|credentials?)(?:_[a-z_]+)?[)}\]:]*
  | [a-z]+(?:[A-Z][a-z]+)*?(?:Key|Token|Secret|Password)(?:[A-Z][a-z]+)*[)}\]:]*
  | [(\[{].*
"""
_PLAINLY_CODE = r"""[a-z_]+\.[A-Za-z_]|[a-z_]+[(\[][A-Za-z_"')]|[(\[{]+["'\s]|\w+[,)]\s|\$\w+[.:]"""
_PATH_OR_URL = r"(?:~|\.{1,2})/|/(?:[a-z_.-]+/|[a-z]+$)|[a-z]+://|[A-Z]:\\|arn:"
_LINE_ENDS = r"""[ \t]*(?:[\r\n#;&"']|</|$)"""

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`]{1,200}))"""
# Other places for a secret, in lower-case text. The group that matched is the secret.
_PLACES = (
    ("URL password", r"""://[^\s/:"'`]{0,100}+:(?!\d+[/?])([^\s/"`]{1,200})@(?=[\w\[${])"""),
    ("URL password", r"://([a-z0-9_-]{24,200}+)@"),
    ("URL key", r"[?&]key=(?=[a-z_-]{0,40}\d)([\w%.-]{8,})"),
    ("URL password", r"(?:sql|postgres|redis|mongodb|amqp)s?://\w*+:(?!\d+/)([\w/+=]{1,99})@"),
    ("URL password", r":([^\s:]{1,99})@tcp\("),
    ("Signed URL", r"[?&](?:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=-]{16,})"),
    ("Webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})"),
    ("Webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})"),
    ("Bot token", r"/bot(\d{8,10}:[\w-]{30,})"),
    ("Password", r"""curl\b[^\n]{0,300}?(?:\\\r?\n[^\n]{0,300}?){0,3}?\s(?:-u|--user)[ =]?["']?"""
                 r"""[^\s:"']{0,100}:([^\s"'`]{1,200})"""),
    ("Password", rf"(?:mysql|mariadb)[a-z]*[ ](?:[^\n|;&]{{0,200}}?[ ])?-p(?!\d+\b){_ARGUMENT}"),
    ("Password", rf"(?:sshpass|docker login|mongosh) (?:[^\n|;&]{{0,200}}? )??-p {_ARGUMENT}"),
    ("Password", rf"redis-cli[ ](?:[^\n|;&]{{0,200}}?[ ])?-a[ ]{_ARGUMENT}"),
    ("Password", r"(?:machine[ ]\S{1,99}|default)\s[\s\d→]{0,40}(?:login[ ]\S{1,99}\s[\s\d→]{0,40})"
                 r"password[ \t]+(\S{1,200})"),
    ("Password", r"(?:identified by|with password|encrypted password|' password) '([^'\n]{1,99})'"),
    ("Password", r"""define\( ?["']\w{0,40}(?:password|_pass|secret)["'], ?["']([^"'\n]{1,99})"""),
    ("Labelled secret", r"(?m)^env \w{0,40}(?:password|secret|_token|api_key) (\S{4,200})\r?$"),
    ("Password", r"requirepass[ ](\S{1,200})"),
    ("Password", r"(?m):5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S{1,200})$"),
    ("Password", r"""auth ?= ?\w{0,20}\(["'][^"'\n]{0,99}["'], ?["']([^"'\n]{1,200})["']"""),
)  # fmt: skip
_AUTHORIZATION = r"""(?x)
    authorization["'\]]{0,2}[ ]?[:=,][ ]?["']?(?P<scheme>[a-z]{3,10}[ ])?([\w.~+/=|:%-]{6,}+)
  | bearer[ ]([\w.~+/=|%-]{8,}+)
"""
_COOKIES = r"""cookie["']?[ ]?[:= ][ ]?["']?((?:[\w.-]{1,80}=[^\s;"']*+(?:;[ ]?)?)++)"""
_LOWER_CASE = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def by_label(text: str) -> Iterator[Span]:
    """The secrets in a text that have no form of their own."""
    lower = text.lower()
    if len(lower) != len(text):
        # A few letters get longer in lower case, which would shift every offset.
        lower = text.translate(_LOWER_CASE)
    yield from _named(text, lower)
    yield from phrases(text, lower)
    yield from _in_headers(text, lower)
    for kind, pattern in _PLACES:
        for found in compiled(pattern).finditer(lower):
            start, end = found.span(found.lastindex or 0)
            if not is_placeholder(text[start:end]):
                yield Span(start, end, kind)


def is_secret_under(name: str, value: str) -> bool:
    """Whether `value` is a secret, given that it is the string under the key `name` in JSON."""
    return len(name) < 80 and _is_secret(name, value, is_literal=True)


def _in_headers(text: str, lower: str) -> Iterator[Span]:
    for found in compiled(_AUTHORIZATION).finditer(lower):
        start, end = found.span(found.lastindex or 0)
        value = text[start:end].rstrip(".")
        is_word = not is_distinctive(value) and not (found["scheme"] and re.search(r"\d", value))
        if not (is_word or is_placeholder(value) or _is_reference(value)):
            yield Span(start, start + len(value), "Authorization")
    for found in compiled(_COOKIES).finditer(lower):
        for cookie in compiled(r"=([^\s;]+)").finditer(text, *found.span(1)):
            if is_distinctive(cookie[1]) and not is_placeholder(cookie[1]):
                yield Span(*cookie.span(1), "Cookie")


def _named(text: str, lower: str) -> Iterator[Span]:
    """The values that follow a telling name, as in `DB_PASS=…` or `--token …`."""
    position = 0
    while label := compiled(_LABEL).search(lower, position):
        position = label.end("rest")
        before = text[max(0, label.start() - 50) : label.start()]
        name = re.split(r"[^\w-]", before)[-1] + text[label.start() : position]
        found = compiled(_VALUE).match(text, label.end())
        if found and (span := _value_span(text, name, label, found)):
            yield span
            position = span.end
        elif found and len(found["bare"] or "") > _LONGEST_REREAD:
            position = found.end()


def _value_span(text: str, name: str, label: re.Match[str], found: re.Match[str]) -> Span | None:
    is_quoted = found["quote"] is not None
    start, end = found.span("quoted" if is_quoted else "bare")
    value, joint = text[start:end], label["joint"]
    is_variable = name.isupper() and "=" in joint
    if not is_quoted:
        if not is_variable:
            value = value.rstrip(".)]}*:") or value
        # A line such as `NAME=value` is a setting, unless its value is plainly code.
        is_plain = is_variable and joint == "=" and not compiled(_PLAINLY_CODE).match(text, start)
        if not is_plain and (_is_reference(text[start:end]) or _is_reference(value)):
            return None
    if label["space"] and not name.startswith("--"):
        # In prose, only a value that cannot be a word counts.
        is_said = "is" in joint or is_quoted
        has_digit = compiled(r"\d").search(value)
        is_odd = is_random(value) or (is_said and has_digit and is_distinctive(value))
        if not is_odd:
            return None
        if is_said and name.lower() == "key":
            name = "api_key"
    if "," in joint and "value" not in joint and not (name.isupper() and is_distinctive(value)):
        return None
    if name == "PWD" and value.startswith("/"):
        return None
    ends_here = compiled(_LINE_ENDS).match(text, start + len(value)) is not None
    is_identifier = "=" in joint and compiled(r"[a-z]+(?:_[a-z]+)+").fullmatch(value)
    is_setting = name.startswith("--") or (ends_here and not is_identifier)
    if label["closed"] == "`":
        # This is a manual that describes an option.
        is_setting = False
    if _is_secret(name, value, is_quoted or is_variable or is_setting):
        return Span(start, start + len(value), "Labelled secret")
    return None


def _is_reference(value: str) -> bool:
    return len(value) < 200 and bool(compiled(_REFERENCE).fullmatch(value)) and not is_random(value)


def _is_secret(name: str, value: str, is_literal: bool) -> bool:
    """`is_literal` says that the value is surely data, and not the next word of a sentence."""
    words = compiled(r"(?<=[a-z])(?=[A-Z])|[-.]").sub("_", name.strip("-")).lower()
    is_password = compiled(_PASSWORD_NAME).search(words)
    is_key = compiled(_KEY_NAME).search(words)
    if not (is_password or is_key or compiled(_LOOSE_NAME).search(words)):
        return False
    if len(value) < 4 or compiled(_HARMLESS_NAME).search(words) or is_placeholder(value):
        return False
    if compiled(_PATH_OR_URL).match(value) or compiled(r"[A-Z]+(?:_[A-Z]+)+").fullmatch(value):
        return False
    if compiled(r"\s").search(value):
        return bool(is_password) and len(value) < 100 and not compiled(SENTENCE).search(value)
    is_mixed = is_distinctive(value) and bool(compiled(r"[\d!@#$%^&+]").search(value))
    if words in ("pass", "auth"):
        # Both are everyday words, which also name a step or a method.
        return is_random(value) or (is_mixed and "_" not in value)
    if is_password:
        return is_literal or is_mixed
    if is_key or (name.isupper() and words.endswith("_key")):
        is_long = len(value) >= (8 if name.isupper() and is_key else 16)
        return is_mixed or (is_literal and is_long and not value.isdigit())
    if words == "key":
        # This is mostly the key of a table or a cache, so an id or a hash under it stays.
        is_id = compiled(rf"{UUID}|(?:\w+-)?[0-9a-f]+|.*[/:.].*|(?:call|toolu)_.*").fullmatch(value)
        return is_random(value) and len(value) >= 20 and not is_id
    return is_random(value)
