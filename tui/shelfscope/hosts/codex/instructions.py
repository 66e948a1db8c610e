"""AGENTS.md and the other instruction files: which ones Codex loads, and where it cuts them."""

import os

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import text_of
from shelfscope.hosts.codex import settings
from shelfscope.hosts.common import file_part
from shelfscope.hosts.decoding import as_utf8
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Part
from shelfscope.sources.formats.settings_file import Config, last_with

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_MOST_BYTES = 32_768


def instruction_files(
    host_env: HostEnvironment, config: Config
) -> tuple[list[Part], list[Finding]]:
    """The project's files share a limit, and Codex cuts at it without a word."""
    parts, findings = [], []
    base = config.get("model_instructions_file")
    if isinstance(base, str):
        path = host_env.path(base, settings.home(host_env))
        parts.append(file_part(path, host_env.text(path).strip()))
    developer = last_with(settings.layers(host_env), "developer_instructions")
    if developer:
        parts.append(file_part(developer.file, text_of(developer.get("developer_instructions"))))
    users = [os.path.join(settings.home(host_env), name) for name in _NAMES]
    parts += [
        file_part(path, host_env.text(path).strip())
        for path in users
        if host_env.text(path).strip()
    ][:1]
    if settings.trust(host_env) == "untrusted":
        return parts, []
    limit = config.get("project_doc_max_bytes")
    room = limit = limit if isinstance(limit, int) else _MOST_BYTES
    for folder in host_env.repository()[::-1]:
        paths = (
            os.path.join(folder, n)
            for n in (*_NAMES, *config.strings("project_doc_fallback_filenames"))
        )
        for path in [path for path in paths if host_env.data(path) is not None][:1]:
            data = host_env.data(path) or b""
            if len(data) > room:
                message = (
                    f"{settings.TITLE} keeps {limit:,} bytes of a project's "
                    "instructions, and loses the rest from here"
                )
                fix = "Shorten it, or raise `project_doc_max_bytes`."
                findings.append(
                    Finding(
                        Severity.WARNING,
                        "host-cuts",
                        path,
                        data.count(b"\n", 0, room) + 1,
                        message,
                        fix,
                        size=len(data),
                    )
                )
            if data[:room].strip():
                parts.append(file_part(path, as_utf8(data[:room])))
                room -= len(data[:room])
    return parts, findings
