"""The RunLibrary, which lists, finds and opens runs, wherever they were recorded."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from shelfscope.base.errors import AxError, invalid, nearest
from shelfscope.base.findings import Finding, Severity
from shelfscope.runs.formats import unknown_format
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.library.families import Families
from shelfscope.runs.library.files import FEW_GROUPS, RunFiles
from shelfscope.runs.library.groups import FailureMarker, FullReading, ReadingRules
from shelfscope.runs.library.names import is_random, names_of, runs_named
from shelfscope.runs.library.scope import Scope, sub_agent_files
from shelfscope.runs.library.twins import once_each
from shelfscope.runs.model import STORE, Run
from shelfscope.runs.recordings.folder import delete_recording, recordings_of
from shelfscope.runs.summary import Summary, summarise
from shelfscope.sources.formats.toml_text import ConfigError
from shelfscope.sources.run_settings import failed_patterns_for

_MIN_PREFIX_TO_DELETE = 8


class StoredRuns(Protocol):
    """The part of the run store that a RunLibrary uses."""

    def version(self) -> object:
        """A value that changes with every write."""

    def runs(self) -> list[Run]:
        """Every stored run."""


class NamedRun(NamedTuple):
    """The run that a name stands for."""

    run: Run
    # The N of `RUN@N`, or None if the name has none. The run may not have such a turn.
    turn: int | None = None
    # What to tell the user, if the run was chosen among several.
    notice: str = ""


def split_turn(name: str) -> tuple[str, int | None]:
    """Split `RUN@N` into the run's name and the turn, unless a file has that whole name."""
    found = re.fullmatch(r"(.+)@([0-9]{1,9})", name)
    if found and not os.path.exists(name):
        return found[1], int(found[2])
    return name, None


def _modified(file: str) -> float:
    return os.path.getmtime(file) if os.path.exists(file) else 0


class RunLibrary:
    """All the runs in a Scope. It remembers what it has read, and later reads only what is new.

    `formats` are the hosts' readers, and `host_files` finds the files of a scope's hosts. A large
    first listing is split among `processes`. If the store cannot be read, `store_error` says why,
    and the other runs are still listed.
    """

    def __init__(
        self,
        store: StoredRuns | None = None,
        formats: Sequence[type[Reader]] = (),
        host_files: Callable[[Scope], Iterable[str]] = lambda scope: (),
        processes: int = 1,
    ) -> None:
        self.store_error: AxError | None = None
        self._store = store
        self._store_version: object = None
        self._stored: dict[str, tuple[Run, Summary]] = {}
        self._host_files = host_files
        self.processes = processes
        self._files = RunFiles(ReadingRules(formats), processes)
        self._config_error: ConfigError | None = None
        self._scope = Scope()

    @property
    def runs(self) -> list[Summary]:
        """Every run that was last read, newest first, also those that a listing leaves out."""
        stored = [summary for _, summary in self._stored.values()]
        runs = sorted([*stored, *self._files.runs()], key=lambda run: (run.started, run.file))
        return runs[::-1]

    @property
    def problems(self) -> list[Finding]:
        """What could not be read. An unknown format counts only in a file that the user named."""
        summaries = self._files.summaries
        found = [problem for summary in summaries.values() for problem in summary.problems]
        if self._config_error:
            # The runs were still read, without the project's forms of a failure.
            found.append(self._config_error.finding._replace(severity=Severity.WARNING))
        unknown = [name for name, summary in summaries.items() if not summary.is_known]
        return found + [unknown_format(name) for name in unknown if name in self._scope.named]

    def listing(self, scope: Scope) -> list[Summary]:
        """The scope's runs, newest first, each once. Raises a ConfigError."""
        self.update(scope)
        self._check_config()
        return scope.keeps(self.runs)

    def names(self) -> dict[tuple[str, str], str]:
        """For each run that a listing can have, by its identity, a name that `resolve` takes."""
        return names_of(once_each(self.runs))

    def files_in(self, scope: Scope) -> list[str]:
        """Search for the files that may hold the scope's runs."""
        files = list(scope.files)
        if scope.with_recordings:
            files += recordings_of(None if scope.everywhere else scope.folder)
        files += self._host_files(scope)
        if scope.most_files:
            return sorted(files, key=_modified)[-scope.most_files :]
        return files

    def update(
        self,
        scope: Scope,
        files: Sequence[str] | None = None,
        to_open: int = 0,
        hint: str = "",
        tick: Callable[[], None] = lambda: None,
    ) -> bool:
        """Read what is new in the scope, calling `tick` on progress. True if anything changed.

        A caller that polls may pass the `files` that `files_in` gave it earlier. One that will open
        runs next gives `to_open`: so many files are read in full, and so only once. They are those
        with `hint` in their paths, and then the newest.
        """
        self._scope = scope
        if files is None:
            files = self.files_in(scope)
        have_rules_changed = self._update_rules()
        has_store_changed = self._update_store()
        have_files_changed = self._files.update(files, to_open, hint, tick)
        return have_rules_changed or has_store_changed or have_files_changed

    def _update_rules(self) -> bool:
        """Read `[runs] failed` again, and forget all runs if it changed. True if anything did."""
        error_before = str(self._config_error)
        self._config_error = None
        try:
            failed = failed_patterns_for(*self._scope.places_of_settings())
        except ConfigError as error:
            self._config_error = error
            failed = ()
        if failed == self._files.rules.failed:
            return error_before != str(self._config_error)
        self._files = RunFiles(self._files.rules._replace(failed=failed), self.processes)
        self._store_version = None
        return True

    def _check_config(self) -> None:
        """Raise the error of a bad shelfscope.toml, with which failures would be miscounted."""
        if self._config_error:
            raise self._config_error

    def _update_store(self) -> bool:
        """Read the store again if it was written to. True if anything changed."""
        before = self._store_version, str(self.store_error)
        self.store_error = None
        try:
            if self._store is None or not self._scope.with_store:
                self._stored = {}
                self._store_version = None
            elif (version := self._store.version()) != self._store_version:
                failed = self._files.rules.failed
                runs = [FailureMarker(failed).marked(run) for run in self._store.runs()]
                self._stored = {run.id: (run, summarise(run, STORE)) for run in runs}
                self._store_version = version
        except AxError as error:
            self._stored = {}
            self._store_version = None
            self.store_error = error
        return before != (self._store_version, str(self.store_error))

    @property
    def progress(self) -> tuple[int, int]:
        """The bytes that `update` has read so far, and the bytes that it has to read."""
        return self._files.done, self._files.total

    def run_so_far(self, file: str) -> Run | None:
        """The first run of `file`, as far as it is read, if `update` is reading that file now."""
        group = self._files.being_read
        if group is None or group.name != file:
            return None
        return next(iter(group.so_far()), None)

    def has_changed(self, run: Summary) -> bool:
        """Whether the run's files have changed since the last update."""
        return self._files.has_changed(run.group)

    def open(self, summary: Summary, tick: Callable[[], None] = lambda: None) -> Run:
        """The full run, as of the last update. Raises an AxError if it is gone."""
        if summary.source == STORE and summary.id in self._stored:
            return self._stored[summary.id][0]
        for run in self._files.open(summary.group, tick):
            if run.identity == summary.identity:
                return run
        subject = f"{summary.file} no longer contains it"
        raise invalid("open the run", subject, "List the runs again.")

    def read_apart(
        self, summary: Summary, tick: Callable[[], None]
    ) -> tuple[list[Run], list[Finding]]:
        """The runs that were recorded with this one, and their file's problems. None stays open."""
        if summary.source == STORE:
            return [run for run, _ in self._stored.values()], []
        return self.full_reading(summary).read(tick)

    def full_reading(self, summary: Summary) -> FullReading:
        """What another process needs to do as `read_apart` does. It is not for a stored run."""
        return self._files.full_reading(summary.group)

    def open_files(self, files: Sequence[str]) -> list[Run]:
        """Every run of these files in full, newest first. Each file is read once."""
        self.update(Scope(files=files, named=files), to_open=len(files))
        return [self.open(summary) for summary in self.runs]

    def resolve(self, name: str, scope: Scope, wider: Iterable[Scope] = ()) -> NamedRun:
        """Open the run that `RUN` or `RUN@N` names. Raises an AxError if there is none.

        RUN is a file, or else an id or the start of one, which is looked for in `scope`. Only if it
        is not there is each of the `wider` scopes read, in turn. Afterwards `runs` has the run's
        sub-agents too, and `problems` may say why it was not found.
        """
        name, turn = split_turn(name)
        if os.path.isfile(name):
            return self._resolve_file(name)._replace(turn=turn)
        self.update(scope, to_open=FEW_GROUPS, hint=name)
        self._check_config()
        if not (self._has(name) or self._widen(name, wider)):
            # The error suggests ids, and `problems` names unreadable files, of the first scope.
            self.update(scope)
        chosen = self.find(name)
        notice = ""
        if len(namesakes := runs_named(chosen.id, once_each(self.runs))) > 1:
            if chosen.id.startswith(name):
                names = ", ".join(sorted(names_of(namesakes).values())[:5])
                notice = (
                    f"{len(namesakes):,} runs have this id, and this is the longest. "
                    f"For another, give a name such as these: {names}."
                )
            self._keep_only_family_of(chosen)
        return NamedRun(self.open(chosen), turn, notice)

    def _has(self, name: str) -> bool:
        """Whether to look no further. The start of a name in words may be another's whole name."""
        if is_random(name) and "/" not in name:
            return any(run.id.startswith(name) for run in self.runs)
        return bool(runs_named(name, self.runs))

    def _widen(self, name: str, scopes: Iterable[Scope]) -> bool:
        """Read one scope after another, until one has such a run. False if none has."""
        for scope in scopes:
            self.update(scope, to_open=1, hint=name)
            if self._has(name):
                return True
        return False

    def _keep_only_family_of(self, run: Summary) -> None:
        """Forget the other files, whose sub-agents name the same id as their parent."""
        if run.file == run.group:
            self.update(self._scope, [run.file, *sub_agent_files(run.file)], to_open=1)

    def _resolve_file(self, name: str) -> NamedRun:
        """A file stands for its longest top-level run, and for a fork only if it has no other."""
        file = os.path.abspath(name)
        files = [file, *sub_agent_files(file)]
        self.update(Scope(files=files, named=[file]), to_open=len(files))
        self._check_config()
        runs = Families(run for run in self.runs if file in (run.file, run.group)).top_level
        if not runs:
            state = "holds 0 runs" if os.path.getsize(file) else "is empty"
            recovery = "Give a run's id, or a file that holds a run."
            raise invalid("open the run", f"{name} {state}", recovery)
        chosen = max(reversed(runs), key=lambda run: (not run.is_fork, run.turns, run.calls))
        if len(runs) == 1:
            return NamedRun(self.open(chosen))
        which = "the longest"
        if not chosen.is_fork and any(run.is_fork for run in runs):
            which = "the longest that is not a fork"
        notice = (
            f"{name} holds {len(runs):,} runs; this is {which}. For another, give its id and then "
            "the file. `shelfscope runs FILE` lists them."
        )
        return NamedRun(self.open(chosen), notice=notice)

    def newest(self, scope: Scope) -> NamedRun | None:
        """Open the scope's newest top-level run. A trial, a replay or an empty run comes last."""
        self.update(scope, to_open=1)
        self._check_config()
        runs = Families(scope.keeps(self.runs)).top_level
        if not runs:
            return None
        chosen = max(runs, key=lambda run: (run.is_use, bool(run.turns), run.started))
        notice = ""
        if len(runs) > 1:
            notice = f"The newest of {len(runs):,} runs. `shelfscope runs` lists them."
        return NamedRun(self.open(chosen), notice=notice)

    def find(self, prefix: str) -> Summary:
        """The one run of `runs` whose id is, or starts with, `prefix`. Raises an AxError."""
        runs = self.runs
        found = runs_named(prefix, runs)
        if not found:
            found = [run for run in runs if run.id.startswith(prefix)]
        ids = list(dict.fromkeys(run.id for run in found))
        if len(ids) == 1:
            # Of a run and its copies or exports, a listing shows the longest.
            return max(found, key=lambda run: run.turns)
        if ids:
            subject = f"{len(ids)} runs have an id that starts with {prefix!r}"
            raise invalid("find the run", subject, "Give more of the id.", ids[:5])
        raise self.store_error or invalid(
            "find the run",
            f"no run has an id that starts with {prefix!r}",
            "`shelfscope runs` lists them. If the run is in a file elsewhere, give that file.",
            nearest(prefix, (run.id for run in runs)),
        )

    def find_to_delete(self, prefix: str) -> Summary:
        """Find a run among those that shelfscope keeps: the store's and the recordings.

        A short prefix is refused, because it could be a typo or an unset shell variable.
        """
        if len(prefix) < _MIN_PREFIX_TO_DELETE:
            recovery = (
                f"Give at least the first {_MIN_PREFIX_TO_DELETE} characters. "
                "`shelfscope runs` lists the ids."
            )
            raise invalid("delete a run", f"{prefix!r} is too short to identify a run", recovery)
        self.update(Scope(everywhere=True, with_recordings=True, with_store=True))
        return self.find(prefix)

    def delete_recording(self, run: Summary) -> list[Summary]:
        """Delete the recording that holds `run`, and give all the runs that were in it."""
        gone = delete_recording(run, self.runs)
        self._files.forget_missing()
        return gone
