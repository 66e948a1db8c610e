"""Compares a recorded turn with today's files: what the edits since the run would change in it."""

from collections import defaultdict
from dataclasses import replace

from shelfscope.analysis.builders.prompt_diff import Prompt, compare_prompts
from shelfscope.analysis.changes.change import Change
from shelfscope.analysis.changes.comparison import Comparison, NotCompared
from shelfscope.analysis.changes.places import Place, edited_lines
from shelfscope.analysis.edits.edited_turn import EditedTurn
from shelfscope.analysis.runs.turn_context import TurnContexts, recorded_request
from shelfscope.base.jsontext import Record
from shelfscope.base.text import count
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.model import Run


def _places(change: Change, edited: EditedTurn, host_env: HostEnvironment) -> dict[str, Place]:
    """Which edited file each changed text comes from."""
    lines_by_file = defaultdict(list)
    for edit in edited.edits:
        if edit.applied:
            lines_by_file[edit.file].append(edit.line)
    if len(change.parts) == len(lines_by_file) == 1:
        ((file, lines),) = lines_by_file.items()
        return dict.fromkeys(change.parts, Place(file, tuple(lines)))
    places: dict[str, Place] = {}
    for title, pieces in change.parts.items():
        for file in lines_by_file:
            if found := edited_lines(pieces, host_env.text(host_env.path(file))):
                places.setdefault(title, Place(file, found))
    return places


def compare_with_edits(
    name: str, run: Run, turn: int, edited: EditedTurn, host_env: HostEnvironment
) -> Comparison:
    """The turn's request against the same request with the edits. `name` is as the user gave it."""
    recorded = recorded_request(run, turn)
    contexts = TurnContexts(run, host_env, blamed=False)

    def side(body: Record) -> Prompt:
        return Prompt(name, contexts.traced(turn, parse_request(body, recorded.path)))

    found = compare_prompts(side(edited.recorded), side(edited.body))
    change = replace(found.main, places=_places(found.main, edited, host_env))
    found = replace(found, main=change, changes={"prompt": change})
    unknown = [
        NotCompared(f"{e.file}:{e.line}", f"{e.reason}.") for e in edited.edits if not e.applied
    ]
    sentences = [
        f"These are the edits since the run, in {count(len(edited.files), 'source file')}."
    ]
    if edited.is_remembered and edited.files:
        sentences.append(edited.note)
    else:
        reason = edited.note if edited.files else f"no file here is a known source. {edited.note}"
        unknown.append(NotCompared(name, reason))
    if not all(edit.applied for edit in edited.edits):
        sentences.append(f"To see the effect of the rest, run `{edited.fork_command}`.")
    facts = {"edits": [edit._asdict() for edit in edited.edits], "note": edited.note}
    return replace(found, not_compared=tuple(unknown), scope=" ".join(sentences), facts=facts)
