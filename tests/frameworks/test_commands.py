"""The whole loop through the real commands: record, edit, try the turn again, and fork."""

import json

import pytest

from tests.frameworks.agents import (
    CLAUDE,
    PYTHON_AGENT,
    comparable,
    needs_frameworks,
    project,
    run_steps,
)
from tests.helpers import SHELFSCOPE

pytestmark = needs_frameworks

RECORD = [*SHELFSCOPE, "record", "--out", "../run.jsonl", "--"]
TRY = [*SHELFSCOPE, "try", "--again", "../run.jsonl@1", "--with-edits", "--samples", "1", "--json"]
# For each agent: a file, some old text in it, and the new text.
EDITS = {
    "graph": [
        ("prompts/system.j2", "close it out straight away", "offer a replacement"),
        ("prompts/system.j2", "{% endfor %}\n", "{% endfor %}\nNever promise a date.\n"),
        ("prompts/tone.j2", "blame {{ customer }} for", "blame <{{ customer }}> for"),
        ("config.yaml", "  - Be brief.\n", "  - Be brief.\n  - Be kind.\n"),
        ("returns.md", "We ask for a photo, but we do not insist.\n", ""),
        ("agent.py", 'not shipped."""', 'not shipped.\n\n    Never for damage.\n    """'),
        ("agent.py", "in whole euros", "in cents"),
    ],
    "typed": [
        ("agent.py", "{reader}, who has", "{reader}, a member with"),
        ("agent.py", '    "Waive a first fine without being asked.",\n', ""),
        ("agent.py", "with no jargon", "in plain words"),
        ("agent.py", "on the spine.\n", "on the spine.\n            Leave out the author.\n"),
        ("settings.toml", "at six", "at eight"),
        ("policy.json", "two euros", "2 €"),
    ],
    "sdk": [
        ("role.md", "{budget} euros at most", "up to {budget} euros"),
        ("trips.jinja", ", by train", " (by rail)"),
        ("trips.jinja", "{% endif %}\n", "{% endif %}\nAsk before you book.\n"),
        ("policy.md", "a reason.\n", "a reason.\nA bicycle needs neither.\n"),
        ("agent.py", 'on a train."""', 'on a train.\n\n    Never book first class.\n    """'),
        ("agent.py", "in one sentence", "in two sentences"),
    ],
    "claude": [
        ("CLAUDE.md", "- A glaze needs a test tile.\n", "- A glaze needs two test tiles.\n"),
        ("docs/clay.md", "a whole week.\n", "a whole week.\nEarthenware cracks in frost.\n"),
        (".claude/rules/style.md", "Name a glaze by its colour.\n", ""),
        (".claude/skills/trim/SKILL.md", "leather hard", "nearly dry"),
        (".claude/skills/glaze/SKILL.md", "fired once", "fired and cooled"),
        (".claude/skills/glaze/SKILL.md", "count to three", "count to five"),
    ],
}


def edited_project(name):
    files = project(name)
    for file, old, new in EDITS[name]:
        assert old in files[file]
        files[file] = files[file].replace(old, new)
    return files


def prompt_of(body):
    """`try` sets a limit on the answer, and chooses whether it is streamed or stored."""
    own = ("stream", "store", "max_tokens", "max_completion_tokens", "max_output_tokens")
    return {key: value for key, value in comparable(body).items() if key not in own}


@pytest.mark.parametrize("name", EDITS)
def test_with_edits_sends_what_the_edited_agent_sends(ws, name):
    agent = CLAUDE if name == "claude" else PYTHON_AGENT
    steps = [(project(name), [*RECORD, *agent]), (edited_project(name), TRY), ({}, agent)]
    recorded, tried, truth = run_steps(ws, steps)
    assert (recorded.status, truth.status) == (0, 0), recorded.err + truth.err
    assert tried.status == 0, tried.err
    edits = json.loads(tried.out)["edits"]
    assert [edit for edit in edits if not edit["applied"]] == []
    assert {edit["file"] for edit in edits} == {file for file, _, _ in EDITS[name]}
    sent = list(map(prompt_of, tried.bodies))
    sent.remove(prompt_of(recorded.bodies[1]))
    assert sent == [prompt_of(truth.bodies[1])]


def test_a_fork_replays_the_first_turn_and_sends_the_second_with_the_edits(ws):
    fork = [*SHELFSCOPE, "record", "--fork", "../run.jsonl@1", "--yes", "--out", "../fork.jsonl"]
    steps = [
        (project("graph"), [*RECORD, *PYTHON_AGENT]),
        (edited_project("graph"), [*fork, "--", *PYTHON_AGENT]),
        ({}, TRY),
    ]
    recorded, forked, tried = run_steps(ws, steps)
    assert (recorded.status, forked.status, tried.status) == (0, 0, 0), forked.err + tried.err
    (live,) = forked.bodies
    assert "offer a replacement" in live["messages"][0]["content"]
    # The ids are compared too: the call of the first turn is the recorded one.
    assert live["messages"] in [body["messages"] for body in tried.bodies]
