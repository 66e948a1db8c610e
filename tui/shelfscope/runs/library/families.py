"""Which runs started which: sub-agents and side requests, under the run that they serve."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from shelfscope.runs.model import Call, Run
from shelfscope.runs.summary import Summary


class Families:
    """Runs arranged under their parents. A fork is a top-level run, although it has a parent."""

    def __init__(self, runs: Iterable[Summary]) -> None:
        self.runs = list(runs)
        self.top_level: list[Summary] = []
        self._children: dict[str | None, list[Summary]] = defaultdict(list)
        ids = {run.id for run in self.runs}
        for run in self.runs:
            if run.parent in ids and run.parent != run.id and not run.is_fork:
                self._children[run.parent].append(run)
            else:
                self.top_level.append(run)

    def children(self, run_id: str) -> list[Summary]:
        """The run's own sub-agents and side requests, oldest first."""
        return sorted(self._children.get(run_id, ()), key=lambda run: run.started)

    def descendants(self, run_id: str) -> list[Summary]:
        """The run's children, then theirs, and so on."""
        found = self.children(run_id)
        seen = {run_id}
        # The list grows while it is walked.
        for run in found:
            if run.id not in seen:
                seen.add(run.id)
                found += [child for child in self.children(run.id) if child.id not in seen]
        return found


def with_children_below(runs: Sequence[Summary]) -> list[Summary]:
    """The runs in their order, but with each fork or sub-agent right after its parent."""
    ids = {run.id for run in runs}
    children: dict[str | None, list[Summary]] = defaultdict(list)
    for run in runs:
        if run.parent in ids:
            children[run.parent].append(run)
    waiting = [run for run in reversed(runs) if run.parent not in ids]
    ordered = []
    while waiting:
        ordered.append(waiting.pop())
        waiting += children.pop(ordered[-1].id, [])
    # Damaged records can name each other as parents, and must still be listed.
    return ordered + [run for unplaced in children.values() for run in unplaced]


def child_of(run: Run, call: Call, runs: Iterable[Summary]) -> Summary | None:
    """The run of the sub-agent that `call` started."""
    for other in runs:
        if other.id == call.child:
            return other
        if call.id and other.parent == run.id and other.parent_call == call.id:
            return other
    return None
