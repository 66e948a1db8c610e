"""Small things that several hosts do alike."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from shelfscope.base.errors import AxError
from shelfscope.base.findings import from_os
from shelfscope.base.jsontext import records_of, strings_of
from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.hosts.protocol import ListedRow, Prediction, Program, cannot_ask
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Cause, Entry, PartKind, Status, switched_off
from shelfscope.sources.formats.settings_file import Config

if TYPE_CHECKING:
    from shelfscope.prompts.attribution import SourceMap

PROMPT = "hello"
PLACEHOLDER_KEY = "shelfscope-placeholder"
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_COLLATED = {ord(mark): rank for rank, mark in enumerate(_PUNCTUATION, 1)}
_XML_SKILL = (
    r"^  <skill>\n    <name>(.*)</name>\n    <description>((?s:.*?))</description>\n"
    r"    <location>(.*)</location>\n  </skill>\n"
)


def locale_order(name: str) -> tuple[str, str]:
    """A sort key like JavaScript's `localeCompare`."""
    return unicodedata.normalize("NFD", name.casefold()).translate(_COLLATED), name.swapcase()


def once_each(files: Iterable[FoundFile]) -> list[FoundFile]:
    """A link and its target are one file, known by the first path."""
    first: dict[str, FoundFile] = {}
    for found in files:
        first.setdefault(found.real, found)
    return list(first.values())


def hidden_by(host_env: HostEnvironment, winner: str) -> Cause:
    """For an entry that loses its name to the one in the file `winner`."""
    loser = os.path.dirname(winner) if winner.endswith("SKILL.md") else winner
    return Cause(
        f"hidden by {host_env.shown(loser)}",
        "If both should reach the model, rename one.",
        "host-hides",
    )


def turned_off(host_env: HostEnvironment, config: Config, *path: str) -> Cause:
    """For an entry that the setting at `path` hides."""
    where = f"{host_env.shown(config.file)}:{config.line_of(*path)}"
    return switched_off(f"`{'.'.join(path)}` at {where} turns it off")


def xml_skill(entry: Entry, location: str) -> Entry:
    """The skill, listed in the XML that the Agent Skills guide suggests."""
    listed = (
        f"  <skill>\n    <name>{entry.name}</name>\n    "
        f"<description>{entry.disclosure}</description>\n"
        f"    <location>{location}</location>\n  </skill>\n"
    )
    if entry.disclosure.strip():
        return entry._replace(shown=entry.disclosure, listed=listed)
    cause = Cause("its description is empty", "Say what it does and when to use it.", "host-cuts")
    return entry._replace(status=Status.NAME_ONLY, cause=cause, listed=listed)


def xml_rows(text: "SourceMap") -> Iterator[ListedRow]:
    """The skills that are listed in that XML."""
    for found in text.matches(_XML_SKILL):
        yield ListedRow(PartKind.SKILL, found[1], found[2] or None, found.span(), found[3])


def hooks_in(config: Config) -> Iterator[Program]:
    """Every hook of a file, in the shape that Claude Code, Codex and Gemini CLI share."""
    for event, groups in config.table("hooks").items():
        for group in records_of(groups):
            for hook in records_of(group.get("hooks")):
                command = hook.get("command") or hook.get("url") or hook.get("prompt")
                words = [str(command), *strings_of(hook.get("args"))]
                yield Program(f"{event} hook", " ".join(words), config.file)


def hook_part(prediction: Prediction, event: str, printed: str) -> Part:
    """For a hook's output. A request does not say whose it is, so the source may stay unknown."""
    hooks = [program for program in prediction.programs if program.what == f"{event} hook"]
    words = printed.strip()
    echoing = [hook for hook in hooks if words and words in hook.command]
    files = {hook.file for hook in echoing or hooks}
    return Part(PartKind.HOOK, event, files.pop() if len(files) == 1 else None)


def server_part(prediction: Prediction, label: str) -> Part:
    """For a server's own words."""
    files = [spec.file for spec in prediction.servers if spec.label == label and not spec.off]
    return Part(PartKind.SERVER, label, next(iter(files), None), owner=f"server {label}")


def file_part(path: str, text: str = "") -> Part:
    """For an instruction file."""
    return Part(PartKind.INSTRUCTIONS, from_os(os.path.basename(path)), path, text)


def own_part(name: str) -> Part:
    """For the host's own text."""
    return Part(PartKind.SYSTEM, name, None)


def past_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """Hosts send even a request for loopback through a proxy, unless they are told not to."""
    exempt = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return {"NO_PROXY": exempt, "no_proxy": exempt}


def refuse_arguments(host_env: HostEnvironment, title: str, refused: str) -> None:
    """`refused` is a pattern of the options that keep a session or send the request elsewhere."""
    for word in host_env.args:
        option = word.partition("=")[0]
        if re.fullmatch(f"--|{refused}", option):
            why = f"with {option} it could leave the stand-in, or keep a session"
            raise cannot_ask(title, why, "Leave that argument out.")


def refuse_unreadable(config: Config, title: str) -> None:
    """A file that cannot be read might send the request elsewhere. Raises an AxError."""
    if config.problem:
        why = f"{config.file} cannot be checked: {config.problem.message}"
        raise cannot_ask(title, why, config.problem.fix)


def refuse_setting(title: str, config: Config, *path: str) -> AxError:
    """The error for a setting that could send the request elsewhere, and that nothing overrides."""
    why = (
        f"{config.file}:{config.line_of(*path)} sets `{'.'.join(path)}`, "
        "which could send the request elsewhere"
    )
    return cannot_ask(
        title, why, "Nothing was started. Without --ask, the files give a prediction."
    )
