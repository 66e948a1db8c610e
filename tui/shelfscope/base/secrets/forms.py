"""Finds the secrets that have a form of their own: providers' keys, and private keys."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from shelfscope.base.secrets.values import Span, compiled, is_placeholder

# The rules that we take from detect-secrets: a module, its detector, and how a key of that kind
# starts. The library is slow to import, so it is asked only about a word with such a start. Its
# other detectors go by entropy or by a nearby word, which most prompts would set off.
_LIBRARY_RULES = (
    ("aws", "AWSKeyDetector", r"(?:A3T[A-Z0-9]|ABIA|ACCA|AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("discord", "DiscordBotTokenDetector", r"[MNO][\w-]{23,25}\.[\w-]{6}\."),
    ("github_token", "GitHubTokenDetector", r"gh[pousr]_"),
    ("gitlab_token", "GitLabTokenDetector", r"gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-|GR13"),
    ("jwt", "JwtTokenDetector", r"eyJ[\w=-]{8,2000}+\."),
    ("mailchimp", "MailchimpDetector", r"[0-9a-z]{32}-us"),
    ("pypi_token", "PypiTokenDetector", r"pypi-AgE"),
    ("sendgrid", "SendGridDetector", r"SG\."),
    ("slack", "SlackDetector", r"xox[abposr]-"),
    ("square_oauth", "SquareOAuthDetector", r"sq0csp-"),
    ("stripe", "StripeDetector", r"[rs]k_live_"),
    ("telegram_token", "TelegramBotTokenDetector", r"\d{8,10}:AA"),
    ("twilio", "TwilioKeyDetector", r"SK[a-f0-9]{32}\b"),
)
# How the keys start that detect-secrets does not know, or knows only at one length.
_OTHER_PREFIXES = {
    "Anthropic key": r"sk-ant-",
    "OpenAI key": r"sk-",
    "Google key": r"AIza|ya29\.|GOCSPX-|1//0",
    "GitHub token": r"github_pat_|gh[pousr]_",
    "Hugging Face token": r"hf_|api_org_",
    "Slack token": r"xapp-|xox[a-z][-.]",
    "AWS key": r"ABSK|bedrock-api-key-",
    "API key": (
        r"gsk_|xai-|pplx-|r8_|fw_|csk-|nvapi-|tgp_v1_|tvly-|lsv2_|ls__|pcsk_|jina_|fc-|pa-|e2b_"
        r"|sk_|rk_|whsec_|sq0atp-|shp(?:at|ca|pa|ss)_|npm_|do[opr]_v1_|dapi|dckr_pat_|sbp_|key-"
        r"|sb_secret_|hv[sb]\.|lin_api_|ntn_|secret_|figd_|PMAK-|ATATT|sntry[su]_|gl(?:sa|c)_"
        r"|dp\.(?:pt|st|sa)\.|pscale_(?:tkn|pw)_|nfp_|xkeysib-|NRAK-|phx_|pul-|rubygems_|AKCp"
        r"|tskey-|HRKU-|pat-(?:na|eu)1-|AGE-SECRET-KEY-1|wandb_v1_|re_(?=\w{8}_)"
    ),
}
_WORD = r"(?<![A-Za-z0-9])(?=[\w.:/-]{20})"
_REST_OF_KEY = r"[\w-]*+(?:\.[\w-]{6,}+)*+={0,2}"
_LONGEST_KEY = 8192
# A stretch of base64 this long is media or a signature. Only its start could be that of a key.
_BLOB = r"(?<![\w+/-])[\w+/-]{300,}+"

_KEY_BEGINS = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+"
# What may stand before each line of a key: a line's number, a file's name, a diff's sign, a quote.
_MARGIN = (
    r"""(?:[\w./-]{1,80}[:-]\d+[:-]|[ \t]{0,40}\d{1,7}(?:[ \t→:|│]|-(?!--)))?[-+<>#*|"' \t]*+"""
)
_KEY_LINE = (
    rf"{_MARGIN}(?:(?:Proc-Type|DEK-Info|Version|Comment|Hash):[^\n]*+"
    r"""|(?P<data>[A-Za-z0-9+/=]++(?:[ ][A-Za-z0-9+/=]{16,}+)*+))?"""
    r"""(?:(?P<next>[ \t\r"',+\\]*+\n(?:["'][ +]*\n)?)|)"""
)
_KEY_ENDS = rf"{_MARGIN}END [A-Z0-9 ]{{0,30}}KEY(?: BLOCK)? ?-{{4,5}}"


@cache
def _starts() -> re.Pattern[str]:
    starts = [start for _, _, start in _LIBRARY_RULES] + list(_OTHER_PREFIXES.values())
    return re.compile(f"{_WORD}(?=(?:{'|'.join(starts)}))")


@cache
def _library_rule(module: str, name: str) -> tuple[str, list[re.Pattern[str]]]:
    detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)()
    return detector.secret_type, detector.denylist


def by_form(text: str) -> Iterator[Span]:
    """The providers' keys and the private keys in a text."""
    yield from _private_keys(text)
    start = 0
    for blob in compiled(_BLOB).finditer(text):
        yield from _keys(text, start, blob.start() + 2)
        start = blob.end()
    yield from _keys(text, start, len(text))


def _keys(text: str, start: int, last: int) -> Iterator[Span]:
    """The keys that begin between two offsets."""
    end = min(len(text), last + 2100)
    while (found := _starts().search(text, start, end)) and found.start() < last:
        start = found.start()
        if key := _key_at(text, start):
            yield key
        start = key.end if key else start + 1


def _key_at(text: str, start: int) -> Span | None:
    def whole(end: int) -> str:
        rest = compiled(_REST_OF_KEY).match(text, end, start + _LONGEST_KEY)
        return text[start : rest.end() if rest else end]

    for kind, prefixes in _OTHER_PREFIXES.items():
        if prefix := compiled(prefixes).match(text, start):
            key = whole(prefix.end())
            if _is_key_body(key[len(prefix[0]) :][:200], kind) and not is_placeholder(key):
                return Span(start, start + len(key), kind)
    for module, name, begins in _LIBRARY_RULES:
        if compiled(begins).match(text, start):
            kind, patterns = _library_rule(module, name)
            for pattern in patterns:
                found = pattern.match(text, start, start + _LONGEST_KEY)
                if found and not is_placeholder(key := whole(found.end())):
                    return Span(start, start + len(key), kind)
    return None


def _is_key_body(body: str, kind: str) -> bool:
    """Whether what follows a prefix is a key, and not words as in `sk-learn-cheat-sheet`."""
    if len(body) < 16:
        return False
    if kind in ("Anthropic key", "Google key"):
        return True
    if kind != "API key" and compiled(r"[A-Za-z0-9]{20}").search(body):
        return True
    if compiled(r"(?:[A-Za-z][a-z]+\d{0,2}[-_.]?|\d+[-_.]){1,12}\d*").fullmatch(body[:24]):
        return False
    stretches = compiled(r"[A-Za-z0-9]{10,}").findall(body)
    return any(compiled(r"\d[A-Za-z]|[A-Z]{2}[a-z]").search(each) for each in stretches)


def _private_keys(text: str) -> Iterator[Span]:
    """Each private key, to its last line or to where it was cut off."""
    position = 0
    while begins := compiled(_KEY_BEGINS).search(text, position):
        position = end = begins.end()
        while not (ends := compiled(_KEY_ENDS).match(text, position)):
            line = compiled(_KEY_LINE).match(text, position)
            if not line or line.end() == position:
                break
            if len(line["data"] or "") >= 16 or (line["data"] and line["next"]):
                end = line.end("data")
            elif line["data"] and not compiled(_KEY_ENDS).match(text, line.end()):
                break
            position = line.end()
        has_data = compiled(r"[A-Za-z0-9+/]{8}").search(text, begins.end(), position)
        if has_data and (ends or end > begins.end()):
            yield Span(begins.start(), ends.end() if ends else end, "Private Key")
