"""AGENTS.md and the other instruction files: which ones OpenCode loads. It follows no imports."""

import glob
import os
import re

from shelfscope.hosts.common import file_part
from shelfscope.hosts.decoding import without_mark
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.opencode import main_agent, settings
from shelfscope.prompts.context import Part

_MOST_PATTERNS = 256


def _without_braces(pattern: str) -> list[str]:
    """`{a,b}.md` stands for `a.md` and `b.md`."""
    done: list[str] = []
    pending = [pattern]
    while pending and len(done) < _MOST_PATTERNS:
        each = pending.pop()
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", each):
            before, after = each[: braces.start()], each[braces.end() :]
            pending += [before + choice + after for choice in braces[1].split(",")]
        else:
            done.append(each)
    return sorted(done)


def instruction_files(host_env: HostEnvironment) -> list[Part]:
    """One AGENTS.md anywhere in the project hides every CLAUDE.md."""
    users, names = (
        [os.path.join(settings.user_folder(host_env), "AGENTS.md")],
        ["AGENTS.md", "CONTEXT.md"],
    )
    if not settings.is_on(host_env, "DISABLE_CLAUDE_CODE", "DISABLE_CLAUDE_CODE_PROMPT"):
        users.append(host_env.path("~/.claude/CLAUDE.md"))
        names.insert(1, "CLAUDE.md")
    paths, chain = list(filter(host_env.exists, users))[:1], settings.project_chain(host_env)
    for name in names:
        found = list(filter(host_env.exists, (os.path.join(folder, name) for folder in chain)))
        if found:
            paths += found
            break
    written = [p for config in settings.layers(host_env) for p in config.strings("instructions")]
    for pattern in (each for p in written for each in _without_braces(p)):
        # Outside a repository, a search of every folder from the root down would never end.
        for folder in host_env.repository() if "**" in pattern else chain:
            paths += sorted(glob.glob(host_env.path(pattern, glob.escape(folder)), recursive=True))
    parts = (file_part(path, without_mark(host_env.text(path))) for path in dict.fromkeys(paths))
    return [part for part in (*main_agent.prompt(host_env), *parts) if part.text]
