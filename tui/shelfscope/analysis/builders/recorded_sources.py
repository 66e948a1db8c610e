"""Finds the files that a project's recorded prompts come from, on both sides of a diff."""

import os
from collections.abc import Iterator, Sequence

from shelfscope.analysis.runs.turn_context import requests_in_order
from shelfscope.base.encoding import decode
from shelfscope.base.files import read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.prompts.blame.candidates import SIZE_LIMIT
from shelfscope.prompts.blame.fragments import fragments
from shelfscope.prompts.blame.framing import blame
from shelfscope.prompts.request import Request
from shelfscope.runs.library import RunLibrary, Scope
from shelfscope.runs.summary import Summary
from shelfscope.sources.cassette_files import is_cassette
from shelfscope.sources.plan import is_within

# `blame` traces nothing to a file by a shorter text than this, in bytes, but for a tool's name.
_SHORTEST_CLUE = 9


class _Clues:
    """A quick test of whether a prompt could come from a file, which spares most searches."""

    def __init__(self, path: str) -> None:
        try:
            self._text = decode(read_bytes(path, SIZE_LIMIT))
        except Unreadable:
            self._text = ""
        texts = {fragment.text for fragment in fragments(path, self._text)}
        self._texts = {t for t in texts if len(t.encode(errors="replace")) >= _SHORTEST_CLUE}

    def match(self, prompt: str, tool_names: Sequence[str]) -> bool:
        has_a_tool = any(name in self._text for name in tool_names)
        return has_a_tool or any(text in prompt for text in self._texts)


class RecordedSources:
    """The recordings of some folders: those in the state folder, and the project's `run_files`."""

    def __init__(
        self, library: RunLibrary, folders: Sequence[str], run_files: Sequence[str]
    ) -> None:
        self._library, self._folders, self._run_files = library, folders, run_files

    def trace(self, changed: Sequence[tuple[str, str]]) -> set[str]:
        """Files that a recorded prompt comes from. It is empty only if there is no such file.

        `changed` has the old and the new path of each changed file. The result holds at least
        one path of each pair that is a source, but it may lack sources that did not change.
        """
        sources: set[str] = set()
        clues: dict[str, _Clues] = {}
        for request in self._requests():
            pending = [path for pair in changed if sources.isdisjoint(pair) for path in pair]
            if sources and not pending:
                break
            clues = clues or {path: _Clues(path) for path in pending}
            names = [tool.name for tool in request.tools]
            prompt = "\n".join(
                [*(block.text for block in request.blocks), *(t.description for t in request.tools)]
            )
            if not sources or any(clues[path].match(prompt, names) for path in pending):
                for folder in self._folders:
                    parts, _ = blame(request, folder)
                    sources.update(part.source for part in parts if part.source)
        return sources

    def _is_of_these_folders(self, run: Summary) -> bool:
        """An agent may be started in a folder above its prompts, or in one below the project."""
        if run.file in self._run_files or not run.workspace:
            return True
        workspace = os.path.realpath(run.workspace)
        return any(is_within(workspace, f) or is_within(f, workspace) for f in self._folders)

    def _requests(self) -> Iterator[Request]:
        """Each distinct prompt, newest run first, with only the blocks that `blame` traces."""
        # A project's tests may have thousands of cassettes, and every `diff` would read them all.
        files = [file for file in self._run_files if not is_cassette(file)]
        scope = Scope(files=files, with_recordings=True, everywhere=True)
        seen = set()
        for summary in filter(self._is_of_these_folders, self._library.listing(scope)):
            run = self._library.open(summary)
            # One's own agent may switch to another prompt at any turn. A host's sessions are long,
            # and keep their first prompt.
            turns = range(len(run.turns))[:1] if run.host else range(len(run.turns))
            for recorded in filter(None, requests_in_order(run, turns)):
                request = recorded.request
                system = [block for block in request.blocks if block.role == "system"]
                first_message = [block for block in request.blocks if block.role == "user"][:1]
                blocks = (*system, *first_message)
                key = (*(block.text for block in blocks), *(tool.text for tool in request.tools))
                if key not in seen:
                    seen.add(key)
                    yield request._replace(blocks=blocks)
