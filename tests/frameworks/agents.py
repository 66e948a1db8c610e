"""The agents that edits are held against, and the way to run them with no network."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.helpers import ROOT
from tests.hosts import real

needs_frameworks = pytest.mark.skipif(
    not (real.NPM and all(map(find_spec, ("langgraph", "langchain_openai", "agents")))),
    reason="it needs the extra `frameworks` and SHELFSCOPE_TEST_NPM: see .ci/run",
)
PYTHON_AGENT = [sys.executable, "agent.py"]
CLAUDE = ["claude", "-p", "Glaze the blue mug.", "--no-session-persistence", "--allowedTools=Skill"]
_QUIET = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
# These are not files of this repository, because a contributor's own host would load them.
CLAUDE_PROJECT = {
    "CLAUDE.md": """# Pottery

Keep the kiln's log in the order of firing.
Never change a recipe without saying so.

See @docs/clay.md for the kinds of clay.

## Tests

- Run the quick tests before each commit.
- A glaze needs a test tile.
""",
    "docs/clay.md": "Stoneware is fired at cone six.\nPorcelain must dry for a whole week.\n",
    ".claude/rules/style.md": "Write weights in grams, not ounces.\nName a glaze by its colour.\n",
    ".claude/skills/glaze/SKILL.md": """---
name: glaze
description: Mix and apply a glaze. Use when a pot has been fired once.
---

# Glazing

Stir the bucket for two full minutes.
Dip the pot once, and count to three.

Wipe the foot clean with a wet sponge.
""",
    ".claude/skills/trim/SKILL.md": """---
name: trim
description: >
  Trim the foot of a pot on the wheel.
  Use when the clay is leather hard.
---
Centre the pot upside down.
""",
}


class Ran(NamedTuple):
    """How one step ended, and the bodies that the provider received from it."""

    status: int
    out: str
    err: str
    bodies: list


def project(name):
    """The text of each file of an agent."""
    if name == "claude":
        return dict(CLAUDE_PROJECT)
    folder = Path(__file__).parent / "projects" / name
    paths = sorted(path for path in folder.rglob("*.*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}


def with_crlf(files):
    """The files as an editor on Windows saves them."""
    return {name: text.replace("\n", "\r\n") for name, text in files.items()}


def run_steps(folder, steps):
    """Run each `(files, command)` in turn, in a namespace that has only loopback."""
    done = subprocess.run(
        real.isolated(sys.executable, "-m", "tests.frameworks.rerun"),
        input=json.dumps([{"files": files, "command": command} for files, command in steps]),
        env=real.environment(PYTHONPATH=str(ROOT), **_QUIET),
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return [Ran(**each) for each in json.loads(done.stdout.splitlines()[-1])]


def comparable(body):
    """A body without what differs in every run: the ids of calls and of the session."""
    text = json.dumps({key: body[key] for key in body.keys() - {"metadata", "prompt_cache_key"}})
    return json.loads(re.sub(r'"(call|toolu|item)_[A-Za-z0-9]{12,}"', '"id"', text))
