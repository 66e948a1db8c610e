"""Edits are held against the truth: the request that the real agent sends when it runs again."""

import random

import pytest

from shelfscope.prompts.edits.applying import apply_edits
from shelfscope.prompts.edits.remembered import remember
from shelfscope.prompts.edits.targets import targets_in
from tests.frameworks.agents import (
    CLAUDE,
    comparable,
    needs_frameworks,
    project,
    run_steps,
    with_crlf,
)
from tests.frameworks.random_edits import versions

pytestmark = needs_frameworks


@pytest.mark.parametrize(
    ("name", "count", "saved_as"),
    [
        ("graph", 60, dict),
        ("typed", 60, dict),
        ("sdk", 60, with_crlf),
        ("claude", 8, dict),
        ("claude", 8, with_crlf),
    ],
)
def test_random_edits_give_the_agents_own_request_or_a_refusal(ws, name, count, saved_as):
    files = project(name)
    edited = list(versions(random.Random(f"{name} {saved_as.__name__}"), files, count, 2))
    command = CLAUDE if name == "claude" else None
    first, *again = run_steps(ws, [(saved_as(each), command) for each in (files, *edited)])
    assert first.status == 0 and len(first.bodies) == 2, first.err
    recorded = comparable(first.bodies[1])
    sent = "\0".join(target.squashed for target in targets_in(recorded))
    remembered = [remember(file, text, sent) for file, text in files.items()]
    changed = applied = 0
    for version, ran in zip(edited, again, strict=True):
        # An edit may break the program, or delete the line that starts it.
        if ran.status != 0 or len(ran.bodies) != 2:
            continue
        truth = comparable(ran.bodies[1])
        body, edits = apply_edits(recorded, remembered, version.get)
        changed += truth != recorded
        if all(edit.applied for edit in edits):
            assert body == truth, dict(version.items() - files.items())
            applied += truth != recorded
    assert changed > count / 2
    assert applied >= changed * (0.5 if name == "claude" else 0.6)
