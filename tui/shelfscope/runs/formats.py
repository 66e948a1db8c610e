"""Finding the reader for a file, and reading a group of files with it."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from shelfscope.base.encoding import to_text
from shelfscope.base.files import MIB
from shelfscope.base.findings import Finding, Severity, Unreadable
from shelfscope.base.log import log
from shelfscope.runs.jsonl import LINE_LIMIT, Reader
from shelfscope.runs.ledger import SEGMENT, Ledger
from shelfscope.runs.model import Run
from shelfscope.runs.record_lines import open_record, parse
from shelfscope.runs.summary import FileSummary, Summariser
from shelfscope.sources.cassette_files import is_cassette
from shelfscope.sources.langfuse_files import is_langfuse_export

_SNIFFED_LINES = 50


def reader_for(files: Sequence[str], formats: Sequence[type[Reader]]) -> Reader | None:
    """The reader for a group of files, or None if their format is unknown. Raises Unreadable."""
    # These are slow to load, and a listing from the cache needs none of them.
    from shelfscope.runs.cassettes.reader import Cassette
    from shelfscope.runs.recordings.readable_reader import ReadableRecording
    from shelfscope.runs.recordings.reader import Recording
    from shelfscope.runs.request_log import RequestFile, RequestLog
    from shelfscope.runs.traces.reader import LangfuseExport, Telemetry

    segment = SEGMENT.fullmatch(os.path.basename(files[0]))
    if segment:
        return Ledger(is_excerpt=len(files) == 1 and int(segment[1]) > 0)
    known: list[type[Reader]] = [
        Recording,
        ReadableRecording,
        Cassette,
        Ledger,
        Telemetry,
        *formats,
        LangfuseExport,
        RequestLog,
    ]
    is_log = files[0].endswith((".jsonl", ".ndjson", ".zst"))
    with open_record(files[0]) as file:
        start = file.read(4096)
        for reader in known:
            if reader.recognises_start(start):
                return reader()
        file.seek(0)
        for _ in range(_SNIFFED_LINES):
            line = file.readline(LINE_LIMIT)
            if len(line) >= LINE_LIMIT:
                message = f"a line near its start is over the limit of {LINE_LIMIT >> 20} MiB"
                raise Unreadable(
                    "too-large", message, "Give a file with one JSON object on each line."
                )
            record = parse(line) or {}
            for reader in known:
                if reader.recognises(record):
                    is_only_line = reader is RequestLog and not is_log and not file.read(9).strip()
                    return RequestFile() if is_only_line else reader()
    if is_langfuse_export(files[0]):
        return LangfuseExport()
    opening = to_text(start).lstrip()[:1]
    is_one_value = opening == "[" or (opening == "{" and not is_log)
    return RequestFile() if is_one_value and RequestFile.holds_requests(files[0]) else None


def unknown_format(file: str) -> Finding:
    """Why a file that the user named is not read, as far as its start tells."""
    if is_cassette(file):
        message = "none of the cassette's requests asks a model for a turn"
        fix = "Give a cassette with a conversation. Embeddings, files and sign-ins are passed over."
        return Finding(Severity.WARNING, "not-a-run", file, 1, message, fix)
    start = ""
    with contextlib.suppress(Unreadable, OSError, EOFError), open_record(file) as opened:
        start = to_text(opened.read(MIB)).lstrip()
    cause = "it is in no known format for runs"
    fix = "Give a host's transcript, a request or a log of them, a cassette, a trace or a ledger."
    if start.startswith(("```", "//", "/*", "#")) and "{" in start:
        cause, fix = "a comment or a Markdown fence comes before the JSON", "Leave only the JSON."
    elif "}\r{" in start:
        cause, fix = "its lines end in CR alone", "Save it with LF or CRLF line ends."
    return Unreadable("not-a-run", cause, fix).at(file)


class Group:
    """One file, or the segments of one ledger. A repeated read takes only the new lines."""

    def __init__(
        self,
        name: str,
        formats: Sequence[type[Reader]],
        copied: frozenset[str] = frozenset(),
        summary_only: bool = False,
    ) -> None:
        self.name, self.copied, self.runs = name, copied, list[Run]()
        self._formats, self._summary_only = formats, summary_only
        self._reader: Reader | None = None
        self._size = 0
        self._summarisers: dict[str, Summariser] = defaultdict(Summariser)
        # The runs read so far, which a `progress` callback may show.
        self.so_far: Callable[[], list[Run]] = list

    def read(
        self, files: Sequence[str], progress: Callable[[int], None] = lambda more: None
    ) -> FileSummary:
        """Any failure becomes a finding, so that other groups are still read."""
        reader, self._reader, self.runs = self._reader, None, []
        try:
            # A file that changed without growing was edited, not appended to.
            before, self._size = (
                self._size,
                sum(os.path.getsize(f) for f in files if os.path.exists(f)),
            )
            if not (
                reader
                and reader.is_current(files)
                and (self._size > before or reader.is_edited_in_place)
            ):
                reader = reader_for(files, self._formats)
                self._summarisers.clear()
            if reader and reader.is_from_any_agent:
                reader.targets = reduce(or_, (f.targets for f in self._formats), Reader.targets)
            if reader is None:
                return FileSummary([], [], is_known=not self._size)
            reader.copied, reader.summary_only = self.copied, self._summary_only
            self.so_far = reader.runs
            for file in files:
                reader.follow(file, progress)
            self._reader, self.runs = reader, reader.runs()
            summaries = [self._summarisers[r.id].summarise(r, self.name) for r in self.runs]
            return FileSummary(summaries, list(reader.problems), reader.is_about_models())
        except Unreadable as error:
            failure = error
        except MemoryError:
            failure = Unreadable(
                "too-large",
                "there is not enough memory to read it",
                "Free some memory and try again.",
            )
        except (OSError, EOFError) as error:
            failure = Unreadable(
                "unreadable", f"it cannot be read: {error}", "Check the file and its disk."
            )
        except Exception as error:
            log.exception("the reader of %s failed", self.name)
            fix = "The other runs are still shown. `--log FILE` records the details."
            failure = Unreadable("reader-failed", f"shelfscope failed to read it: {error!r}", fix)
        return FileSummary([], [failure.at(self.name)])
