"""CLAUDE.md and the other instruction files: which ones Claude Code loads, with their imports."""

import os
import re
from fnmatch import fnmatchcase

from shelfscope.base.jsontext import dig
from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.front_matter import split
from shelfscope.hosts.common import file_part
from shelfscope.hosts.decoding import without_mark
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.instruction_rows import (
    MISSING_IMPORT,
    NOT_SENT,
    looks_like_a_file,
    unsent_file,
    unsent_import,
)
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Cause, Entry
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import is_within

_MOST_HOPS = 4
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"^ {0,3}<!--.*?-->[ \t]*(\r?\n)*", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"@(?<!\S@)((?:[^\s\\#]|\\ )+)")
_SENTENCE_MARKS = ",.;:!?)]"
_PROJECT_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_NOT_APPROVED = (
    "it lies outside the project, and external imports are not approved "
    "(`hasClaudeMdExternalIncludesApproved`)",
    "Start Claude Code here and approve them, or copy the file into the project.",
)
_NOT_TEXT = Cause(
    "it holds NUL bytes, as a file in UTF-16 does, so Claude Code skips it",
    "Save it as UTF-8.",
    NOT_SENT,
)
_ONLY_COMMENTS = Cause("it holds only comments or front matter, which Claude Code does not send")


def history_folder(host_env: HostEnvironment, folder: str) -> str:
    """Where the transcripts and the memory of `folder` are kept."""
    return os.path.join(
        settings.config_folder(host_env), "projects", re.sub("[^A-Za-z0-9]", "-", folder)
    )


def _rules(host_env: HostEnvironment, base: str) -> list[str]:
    return [f.path for f in host_env.walk(os.path.join(base, "rules")) if f.name.endswith(".md")]


def _output_style(host_env: HostEnvironment) -> list[Part]:
    """The chosen one, if a file holds it. It goes by its `name`, or else by its file's."""
    chosen = merged(settings.layers(host_env)).get("outputStyle")
    bases = [os.path.join(folder, ".claude") for folder in settings.project_folders(host_env)]
    for base in (*bases, settings.config_folder(host_env)) if chosen else ():
        for file in host_env.files_in(os.path.join(base, "output-styles"), ".md"):
            fields, body = split(without_mark(host_env.text(file)))
            if chosen == (dig(fields, "name") or os.path.basename(file)[:-3]):
                return [file_part(file, body.strip())]
    return []


def instruction_files(host_env: HostEnvironment) -> tuple[list[Part], list[Entry]]:
    """The files in the order that they are sent, and rows for those that are not.

    An import follows the file that names it.
    """
    user, chain = settings.config_folder(host_env), host_env.upward(past_git=True)[::-1]
    excluded = merged(settings.layers(host_env)).strings("claudeMdExcludes")
    may_leave = settings.project_state(host_env).get("hasClaudeMdExternalIncludesApproved") is True
    parts: dict[str, Part] = {}
    unsent: list[Entry] = []

    def load(path: str, goes_anywhere: bool, hops: int = 0) -> None:
        text = _COMMENT.sub("", split(without_mark(host_env.text(path)))[1]).strip()
        real = os.path.realpath(path) if text else ""
        if real in parts:
            return
        if not text or "\0" in text:
            if looks_like_a_file(path) and host_env.text(path).strip():
                unsent.append(unsent_file(host_env, path, _NOT_TEXT if text else _ONLY_COMMENTS))
            return
        if any(fnmatchcase(path, pattern) for pattern in excluded):
            cause = Cause("`claudeMdExcludes` in the settings matches it", "Remove that pattern.")
            unsent.append(unsent_file(host_env, path, cause))
            return
        if (
            f"{os.sep}rules{os.sep}" in path
            and dig(split(host_env.text(path))[0], "paths")
            and not hops
        ):
            cause = Cause(
                "it is added only once a file that matches its `paths` is read", is_on_demand=True
            )
            unsent.append(unsent_file(host_env, path, cause))
            return
        parts[real] = file_part(path, text)
        for written in _IMPORT.findall(_CODE.sub("", text)):
            target = host_env.path(written.replace("\\ ", " "), os.path.dirname(path))
            if not host_env.exists(target):
                target = target.rstrip(_SENTENCE_MARKS)
            why_not = None
            if not host_env.exists(target):
                why_not = MISSING_IMPORT if looks_like_a_file(target) else None
            elif not (goes_anywhere or is_within(target, host_env.folder)):
                why_not = _NOT_APPROVED
            elif hops >= _MOST_HOPS:
                why_not = f"it is more than {_MOST_HOPS} imports deep", "Import it from CLAUDE.md."
            else:
                load(target, goes_anywhere, hops + 1)
            if why_not:
                unsent.append(unsent_import(host_env, path, written, target, *why_not))

    own = [os.path.join(base, "CLAUDE.md") for base in (settings.MANAGED_FOLDER, user)]
    for path in [*own, *_rules(host_env, user)]:
        load(path, True)
    theirs = {os.path.join(folder, name) for folder in chain for name in _PROJECT_FILES} - set(own)
    fallbacks = (
        ()
        if any(host_env.text(path).strip() for path in theirs)
        else ("AGENTS.md", ".claude/AGENTS.md")
    )
    for folder in chain:
        rules = _rules(host_env, os.path.join(folder, ".claude"))
        for name in (*_PROJECT_FILES[:2], *rules, *fallbacks, _PROJECT_FILES[2]):
            load(os.path.join(folder, name), may_leave)
    memory = os.path.join(
        history_folder(host_env, host_env.known_as(host_env.repository()[-1])),
        "memory",
        "MEMORY.md",
    )
    lines = host_env.text(memory).strip().splitlines()[:200]
    if lines:
        parts[memory] = file_part(memory, "\n".join(f"> {line}" for line in lines))
    return [*_output_style(host_env), *parts.values()], unsent
