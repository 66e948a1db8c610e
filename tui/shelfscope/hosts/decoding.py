"""How hosts turn a file's bytes into text, mistakes included.

shelfscope reads any common encoding (`base/encoding.py`). Hosts do not, and a prediction has to
show what the host would send.
"""

import codecs

from shelfscope.sources.entries import Cause
from shelfscope.sources.formats.settings_file import Config

_MARK = "\ufeff"


def as_utf8(data: bytes) -> str:
    """What most hosts make of any file: UTF-8, with bad bytes replaced and any mark kept."""
    return data.decode("utf-8", "replace")


def has_mark(text: str) -> bool:
    """Whether the text starts with a byte-order mark."""
    return text.startswith(_MARK)


def without_mark(text: str) -> str:
    """The text as a host has it after dropping a byte-order mark."""
    return text.removeprefix(_MARK)


def by_its_mark(data: bytes) -> str:
    """What Gemini CLI makes of a skill: UTF-16 if a mark says so, and otherwise UTF-8."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    return without_mark(as_utf8(data))


def why_not_plain_utf8(title: str, data: bytes) -> Cause | None:
    """Why a host that takes only UTF-8 with no mark, as Codex does, drops a skill."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return Cause(
            f"{title} drops a file that is not UTF-8", "Save it as UTF-8.", "host-drops", 1
        )
    if has_mark(text):
        message = f"{title} drops a file that starts with a byte-order mark"
        return Cause(message, "Save it as UTF-8 without the mark.", "byte-order-mark")
    return None


def settings_as_read(config: Config) -> Config:
    """A settings file as a host has it. Hosts take settings only in UTF-8."""
    return Config(config.file, {}, problem=config.misread) if config.misread else config
