"""The versions of a real host's prompt are those of the user's instruction file."""

import pytest

from shelfscope.analysis.listing.versions.rows import version_rows
from shelfscope.prompts.prices import Prices
from shelfscope.runs.library import Families, RunLibrary, Scope
from tests.helpers import SHELFSCOPE
from tests.hosts import real
from tests.proxy.test_hosts import COMMANDS, beside_a_provider, project  # noqa: F401

pytestmark = real.needs_hosts


@pytest.mark.parametrize(("host", "file"), [("claude-code", "CLAUDE.md"), ("codex", "AGENTS.md")])
def test_only_an_edit_of_the_instructions_makes_a_version(project, home, host, file):  # noqa: F811
    recordings = []
    for number, speed in enumerate(("slowly", "quickly", "slowly")):
        project.write(file, f"\nAlways fire the kiln {speed}.\n")
        project.write(f"other{number}.txt", "The host may list this file.\n")
        recordings.append(str(home / f"{number}.jsonl"))
        command = *SHELFSCOPE, "record", "--out", recordings[-1], "--", *COMMANDS[host]
        done = beside_a_provider(host, project, *command)
        assert done.status == 0, done.err
    runs = RunLibrary().listing(Scope(files=recordings, named=recordings))
    rows = version_rows(Families(runs), Prices(), str(project))
    change = f'{file}:2 "Always fire the kiln slowly." → "Always fire the kiln quickly."'
    assert [(row.key, len(row.runs), row.change) for row in rows] == [
        (f"{host} v1", 2, ""),
        (f"{host} v2", 1, change),
    ]
