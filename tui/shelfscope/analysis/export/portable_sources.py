"""Takes what belongs to this machine, or to other conversations, out of a `sources` line."""

import os

from msgspec.structs import replace

from shelfscope.runs.recordings.sources import Sources, Span


def _portable_path(path: str, workspace: str) -> str:
    """An absolute path from the run's folder or from the home folder, whichever is nearer to it."""
    if not os.path.isabs(path):
        return path
    home = os.path.expanduser("~")
    try:
        shared = os.path.commonpath([path, workspace])
    except ValueError:
        # It is on another drive.
        shared = ""
    if path.startswith(os.path.join(home, "")) and len(shared) <= len(home):
        return "~/" + os.path.relpath(path, home).replace(os.sep, "/")
    if shared == os.path.dirname(shared):
        # A file such as one in /etc has the same path on any machine.
        return path
    return os.path.relpath(path, workspace).replace(os.sep, "/")


def portable(sources: Sources, workspace: str) -> Sources:
    """The sources with paths that hold elsewhere.

    The command is left out, because its arguments may be another conversation's messages.
    """

    def moved(path: str) -> str:
        return _portable_path(path, workspace)

    def moved_span(span: Span) -> Span:
        return replace(
            span,
            name=moved(span.name),
            file=moved(span.file),
            descriptions=tuple(replace(each, file=moved(each.file)) for each in span.descriptions),
            also=tuple((moved(file), line) for file, line in span.also),
        )

    files = {version.file.file for version in sources.versions}
    return replace(
        sources,
        command=[],
        versions=[
            replace(version, file=replace(version.file, file=moved(version.file.file)))
            for version in sources.versions
        ],
        traces=[
            replace(trace, spans=tuple(map(moved_span, trace.spans))) for trace in sources.traces
        ],
        outputs=[moved(file) for file in sources.outputs if file in files],
    )
