"""Reading groups of files, with the project's own forms of a failed result applied."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, count
from operator import is_not
from typing import NamedTuple

from msgspec import structs

from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding
from shelfscope.runs.formats import Group
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.library.cache import packed, unpacked
from shelfscope.runs.model import Call, CallResult, Run, answer_text
from shelfscope.runs.summary import FileSummary, Summariser
from shelfscope.sources.run_settings import FailedPatterns


class ReadingRules(NamedTuple):
    """All that decides what is read from a file: the hosts' formats, and `[runs] failed`."""

    formats: Sequence[type[Reader]]
    failed: FailedPatterns = ()


class FailureMarker:
    """Marks the calls of one run whose results match a pattern. It examines each result once."""

    def __init__(self, patterns: FailedPatterns) -> None:
        self._patterns = patterns
        self._seen: Sequence[Call] = ()
        self._marked: list[Call] = []

    def marked(self, run: Run) -> Run:
        """`run`, in which each successful call whose result matches has failed."""
        if not self._patterns:
            return run
        replaced = compress(count(), map(is_not, self._seen, run.calls))
        start = next(replaced, min(len(self._seen), len(run.calls)))
        new = run.calls[start:]
        try:
            answers = run.fetch([call.answered_at for call in new])
        except AxError:
            # A damaged result must not cost the whole listing. Opening the run reports it.
            return run
        self._marked[start:] = map(self._marked_call, new, answers)
        self._seen = run.calls
        return replace(run, calls=tuple(self._marked))

    def _marked_call(self, call: Call, answer: object) -> Call:
        if call.result is CallResult.OK and answer is not None:
            text = answer_text(answer)
            if any(pattern.search(text) for pattern in self._patterns):
                return structs.replace(call, result=CallResult.FAILED)
        return call


class ProjectGroup(Group):
    """A Group whose runs and summaries follow a project's rules."""

    def __init__(
        self,
        name: str,
        rules: ReadingRules,
        copied: frozenset[str] = frozenset(),
        summary_only: bool = False,
    ) -> None:
        super().__init__(name, rules.formats, copied, summary_only)
        self._has_patterns = bool(rules.failed)
        self._markers: dict[str, FailureMarker] = defaultdict(lambda: FailureMarker(rules.failed))
        self._marked_summarisers: dict[str, Summariser] = defaultdict(Summariser)

    def read(
        self, files: Sequence[str], progress: Callable[[int], None] = lambda more: None
    ) -> FileSummary:
        reader_before = self._reader
        summary = super().read(files, progress)
        if not self._has_patterns:
            return summary
        if self._reader is not reader_before:
            # The file was rewritten, and has been read from its start.
            self._marked_summarisers.clear()
        self.runs = [self._markers[run.id].marked(run) for run in self.runs]
        runs = [self._marked_summarisers[run.id].summarise(run, self.name) for run in self.runs]
        return summary._replace(runs=runs)


class FullReading(NamedTuple):
    """All that is needed to read one group in full. It can be sent to another process."""

    name: str
    files: Sequence[str]
    rules: ReadingRules
    copied: frozenset[str]

    def read(self, tick: Callable[[], None]) -> tuple[list[Run], list[Finding]]:
        """The group's runs as they are now, and its problems. Nothing of them is kept."""
        if not self.files:
            return [], []
        group = ProjectGroup(self.name, self.rules, self.copied)
        summary = group.read(self.files, lambda more: tick())
        return group.runs, summary.problems


def read_once(name: str, files: Sequence[str], rules: ReadingRules) -> FileSummary:
    """Summarise a group without keeping its runs."""
    return ProjectGroup(name, rules, summary_only=True).read(files)


def _read_packed(name: str, files: Sequence[str], rules: ReadingRules) -> bytes | None:
    """What a worker process does. Pickling a summary would take several times as long."""
    return packed(read_once(name, files, rules))


def read_in_processes(
    groups: Mapping[str, Sequence[str]], rules: ReadingRules, processes: int
) -> dict[str, FileSummary]:
    """Summarise groups in parallel. `groups` maps each group's name to its files.

    A group whose summary cannot be packed is left out, for the caller to read.
    """
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(processes) as pool:
        # Small chunks let the processes finish together; large ones reduce overhead.
        chunk = max(len(groups) // (processes * 32), 1)
        summaries = pool.map(
            partial(_read_packed, rules=rules), groups, groups.values(), chunksize=chunk
        )
        return {name: unpacked(data) for name, data in zip(groups, summaries, strict=True) if data}
