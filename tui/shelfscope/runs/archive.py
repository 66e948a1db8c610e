"""The old way to open files of runs, until its last callers use the RunLibrary."""

from collections.abc import Sequence

from shelfscope.runs.library import RunLibrary, Scope


class Archive(RunLibrary):
    """A RunLibrary that is given its files."""

    def refresh(self, files: Sequence[str], named: Sequence[str] = ()) -> bool:
        return self.update(Scope(files=files, named=named), to_open=len(files))
