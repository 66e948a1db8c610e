"""GEMINI.md and the other instruction files: which ones Gemini CLI loads, with their imports."""

import os
import re

from shelfscope.hosts.common import file_part
from shelfscope.hosts.decoding import without_mark
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.gemini_cli import settings
from shelfscope.hosts.instruction_rows import MISSING_IMPORT, looks_like_a_file, unsent_import
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Entry
from shelfscope.sources.formats.settings_file import merged
from shelfscope.sources.plan import is_within

_MOST_HOPS = 5
_CODE = re.compile(r"(`+).*?\1", re.DOTALL)
_PLACEHOLDER = re.compile(r"\$\{(?:AgentSkills|SubAgents|AvailableTools|\w+_ToolName)\}")
_IMPORT = re.compile(r"(?:^|\s)@([./A-Za-z]\S*)")


def system_prompt(host_env: HostEnvironment) -> list[Part]:
    """The file that GEMINI_SYSTEM_MD puts in place of the host's own prompt, if it does."""
    written = host_env.variables.get("GEMINI_SYSTEM_MD", "").strip()
    if written.lower() in ("", "0", "false"):
        return []
    file = host_env.path(".gemini/system.md" if written.lower() in ("1", "true") else written)
    text = host_env.text(file).strip()
    return [file_part(file, text)] if text else []


def instruction_files(host_env: HostEnvironment) -> tuple[list[Part], list[Entry]]:
    """The files that are sent, and rows for the imports that are not.

    The host puts an import in place of its name. Here it follows the file that names it.
    """
    names = dict.fromkeys(
        [*merged(settings.layers(host_env)).strings("context", "fileName"), "GEMINI.md"]
    )
    home, history = settings.home(host_env), settings.history_folder(host_env)
    files = [(os.path.join(home, name), home) for name in names]
    if history:
        files.append((os.path.join(history, "memory", "MEMORY.md"), history))
    for extension in settings.extensions(host_env):
        if not extension.off:
            own = extension.manifest.strings("contextFileName") or ("GEMINI.md",)
            files += [(os.path.join(extension.folder, name), extension.folder) for name in own]
    folders = host_env.repository()
    files += sorted(
        (os.path.join(folder, name), folders[-1]) for folder in folders for name in names
    )
    parts: dict[str, Part] = {}
    unsent: list[Entry] = []

    def load(path: str, root: str, hops: int) -> None:
        text = without_mark(host_env.text(path)).strip()
        if text and path not in parts:
            parts[path] = file_part(path, text)
            for written in _IMPORT.findall(_CODE.sub("", text)):
                target = os.path.normpath(os.path.join(os.path.dirname(path), written))
                why_not = None
                if not host_env.exists(target):
                    why_not = MISSING_IMPORT if looks_like_a_file(target) else None
                elif not is_within(os.path.realpath(target), os.path.realpath(root)):
                    why_not = f"it lies outside {root}", "Copy it into that folder."
                elif hops >= _MOST_HOPS:
                    why_not = (
                        f"it is more than {_MOST_HOPS} imports deep",
                        "Import it from GEMINI.md.",
                    )
                else:
                    load(target, root, hops + 1)
                if why_not:
                    unsent.append(unsent_import(host_env, path, written, target, *why_not))

    for path, root in files:
        load(path, root, 0)
    # The host fills the placeholders in, so only the pieces between them are sent as written.
    pieces = [
        prompt._replace(text=piece.strip())
        for prompt in system_prompt(host_env)
        for piece in _PLACEHOLDER.split(prompt.text)
        if piece.strip()
    ]
    return [*pieces, *parts.values()], unsent
