"""CLAUDE.md and the other instruction files: which ones Claude Code loads, with their imports."""

import os
import re
from fnmatch import fnmatchcase

from shelfscope.core.jsontext import dig
from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.front_matter import split
from shelfscope.hosts.common import file_part
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Part
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import is_within

_MOST_HOPS = 4
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"^ {0,3}<!--.*?-->[ \t]*(\r?\n)*", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?:^|\s)@((?:[^\s\\#]|\\ )+)")
_SENTENCE_MARKS = ",.;:!?)]"
_PROJECT_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")


def history_folder(host_env: HostEnvironment, folder: str) -> str:
    """Where the transcripts and the memory of `folder` are kept."""
    return os.path.join(
        settings.config_folder(host_env), "projects", re.sub("[^A-Za-z0-9]", "-", folder)
    )


def _rules(host_env: HostEnvironment, base: str) -> list[str]:
    """Those with `paths` come only once a matching file is read."""
    files = [f.path for f in host_env.walk(os.path.join(base, "rules")) if f.name.endswith(".md")]
    return [file for file in files if not dig(split(host_env.text(file))[0], "paths")]


def _output_style(host_env: HostEnvironment) -> list[Part]:
    """The chosen one, if a file holds it. It goes by its `name`, or else by its file's."""
    chosen = merged(settings.layers(host_env)).get("outputStyle")
    bases = [os.path.join(folder, ".claude") for folder in settings.project_folders(host_env)]
    for base in (*bases, settings.config_folder(host_env)) if chosen else ():
        for file in host_env.files_in(os.path.join(base, "output-styles"), ".md"):
            fields, body = split(host_env.text(file).removeprefix("\ufeff"))
            if chosen == (dig(fields, "name") or os.path.basename(file)[:-3]):
                return [file_part(file, body.strip())]
    return []


def instruction_files(host_env: HostEnvironment) -> list[Part]:
    """In the order that they are sent. An import follows the file that names it."""
    user, chain = settings.config_folder(host_env), host_env.upward(past_git=True)[::-1]
    excluded = merged(settings.layers(host_env)).strings("claudeMdExcludes")
    may_leave = settings.project_state(host_env).get("hasClaudeMdExternalIncludesApproved") is True
    parts: dict[str, Part] = {}

    def load(path: str, goes_anywhere: bool, hops: int = 0) -> None:
        text = _COMMENT.sub("", split(host_env.text(path).removeprefix("\ufeff"))[1]).strip()
        real = os.path.realpath(path) if text else ""
        if not text or "\0" in text or real in parts or any(fnmatchcase(path, p) for p in excluded):
            return
        parts[real] = file_part(path, text)
        for written in _IMPORT.findall(_CODE.sub("", text)):
            target = host_env.path(written.replace("\\ ", " "), os.path.dirname(path))
            if not host_env.exists(target):
                target = target.rstrip(_SENTENCE_MARKS)
            if hops < _MOST_HOPS and (goes_anywhere or is_within(target, host_env.folder)):
                load(target, goes_anywhere, hops + 1)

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
        history_folder(host_env, host_env.repository()[-1]), "memory", "MEMORY.md"
    )
    lines = host_env.text(memory).strip().splitlines()[:200]
    if lines:
        parts[memory] = file_part(memory, "\n".join(f"> {line}" for line in lines))
    return [*_output_style(host_env), *parts.values()]
