"""Reads and writes the one file that holds a test's recording."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from shelfscope.base import files
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import Unreadable
from shelfscope.base.redaction import Scrubber
from shelfscope.proxy.addons.replay import RecordedTurn, recorded_turns
from shelfscope.proxy.finished import exchange_of
from shelfscope.proxy.flow import Flow
from shelfscope.pytest_plugin.machine_paths import MachinePaths
from shelfscope.pytest_plugin.options import FLAG
from shelfscope.runs.recordings.lines import VERSION_KEY
from shelfscope.runs.recordings.readable import PHASE_HEADER, WholeExchange, readable_recording
from shelfscope.runs.recordings.readable_reader import ReadableRecording
from shelfscope.runs.recordings.scrubbing import BodyScrubber, without_values
from shelfscope.sources.redact_settings import patterns_for

_START_BYTES = 1024


class RecordingFile:
    """The recording at `path` of the test `name`, in the project at `root`."""

    def __init__(self, path: Path, name: str, root: Path) -> None:
        self.path = path
        self.shown = os.path.relpath(path, root)
        # The folder whose shelfscope.toml, or the nearest above it, has the `[redact]` patterns.
        self.settings_folder = str(path.parents[2])
        self._name = name
        self._root = root

    def read(self) -> list[RecordedTurn]:
        """Every request that the file can answer. Raises an AxError if it is not whole."""
        recording = ReadableRecording()
        fix = f"Restore the file, or record it afresh with {FLAG}=all."
        try:
            self.check_is_ours()
            recording.follow(str(self.path), lambda more: None)
        except Unreadable as error:
            problem = error.at(self.shown)
            raise AxError(E_CONFIG, "replay", f"{self.shown}: {problem.message}", fix) from None
        except OSError as error:
            raise AxError(E_CONFIG, "replay", f"{self.shown}: {error.strerror}", fix) from None
        if recording.is_damaged:
            line = next((each.line for each in recording.problems if each.line), recording.line)
            raise AxError(E_CONFIG, "replay", f"{self.shown}:{line} is damaged", fix)
        others = [RecordedTurn("", 0, stored) for stored in recording.other_exchanges()]
        return [*recorded_turns(recording.runs()), *others]

    def check_is_ours(self) -> None:
        """Raise an AxError if something that is no recording of ours stands at the path."""
        if not self.path.exists():
            return
        if self.path.is_file():
            with self.path.open("rb") as file:
                start = file.read(_START_BYTES)
            # A merge conflict's markers may stand before the header.
            if not start or re.search(rb'(?m)^\W*\{\s*"%b"' % VERSION_KEY.encode(), start):
                return
        reason = f"{self.shown} exists, and is not a recording that shelfscope wrote"
        raise AxError(E_CONFIG, "use the recording", reason, "Move it, or rename the test.")

    def write(
        self, flows: Sequence[Flow], in_teardown: Collection[Flow], paths: MachinePaths
    ) -> None:
        """Replace the file, all at once, with these flows. They are scrubbed as `record` does."""
        sent = [exchange_of(flow) for flow in flows]
        credentials = {each for exchange, _ in sent for each in exchange.credentials}
        scrubber = BodyScrubber(Scrubber(patterns_for(self.settings_folder)))
        exchanges = []
        for flow, (exchange, response) in zip(flows, sent, strict=True):
            if flow in in_teardown:
                exchange.headers[PHASE_HEADER] = "teardown"
            request = without_values(paths.portable_request(flow.request.content), credentials)
            response = paths.portable_response(response)
            response = without_values(response, credentials, may_be_split=True)
            exchanges.append(
                WholeExchange(exchange, scrubber.request(request), scrubber.response(response))
            )
        recording_id = str(uuid5(NAMESPACE_URL, ascii(Path(self.shown).as_posix())))
        workspace = Path(os.path.relpath(self._root, self.path.parent)).as_posix()
        text = readable_recording(recording_id, workspace, self._name, exchanges)
        self.check_is_ours()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # A base URL's path may hold a credential too.
        data = without_values(text.encode(errors="replace"), credentials)
        files.replace_file(str(self.path), data)
