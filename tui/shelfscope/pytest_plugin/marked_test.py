"""One marked test: what answers its requests, whether its replay held, and what is saved."""

from collections.abc import Mapping
from pathlib import Path

import pytest

from shelfscope.base.errors import AxError
from shelfscope.base.text import count
from shelfscope.hosts.routing import user_agents
from shelfscope.proxy.addons.replay import RecordedTurn, Replay
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.matching import Matcher
from shelfscope.proxy.session import Addon
from shelfscope.pytest_plugin.machine_paths import MachinePaths
from shelfscope.pytest_plugin.options import FLAG, Mode, full_name, masks_of, recording_path
from shelfscope.pytest_plugin.recording_file import RecordingFile
from shelfscope.pytest_plugin.traffic import PortableReplay, Traffic
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.readable import PHASE_HEADER

_IF_INTENDED = f"If the change is intended, run pytest with {FLAG}=new."
_KEY_REFUSED = (401, 403)


class MarkedTest:
    """A marked test from its setup to its teardown. `folders` are as for MachinePaths."""

    def __init__(self, item: pytest.Item, mode: Mode, folders: Mapping[str, Path]) -> None:
        self.mode = mode
        self.paths = MachinePaths(folders)
        self.traffic = Traffic()
        self.has_failed = False
        # Whether it was skipped or interrupted.
        self.is_abandoned = False
        self._item = item
        name = self.paths.portable_text(full_name(item))
        self._file = RecordingFile(recording_path(item.path, name), name, item.config.rootpath)
        self._replay = Replay([])
        # Why the test can be neither replayed nor recorded.
        self._problem = ""
        self._before_teardown: set[Flow] | None = None

    def open(self, problem: AxError | None) -> None:
        """Read the recording. With a `problem`, or one that is found here, nothing is answered."""
        try:
            if problem:
                raise problem
            matcher = Matcher(masks_of(self._item), self._file.settings_folder)
            self._file.check_is_ours()
            turns = []
            if self.mode is not Mode.ALL and self._file.path.exists():
                turns = self._file.read()
            elif self.mode is Mode.NONE:
                self._problem = (
                    f"This test has no recording at {self._file.shown}.\n"
                    f"To record it, run pytest with {FLAG}=new."
                )
            then_live = self.mode is not Mode.NONE
            self._replay = Replay(turns, matcher, then_live=then_live, hosts=user_agents())
        except (AxError, OSError) as error:
            self._problem = str(error)

    @property
    def may_forward(self) -> bool:
        return self.mode is not Mode.NONE and not self._problem

    @property
    def addons(self) -> list[Addon]:
        if self.may_forward and not self._replay.unasked():
            return [self.traffic]
        return [self.traffic, PortableReplay(self._replay, self.paths)]

    def begin_teardown(self) -> None:
        self._before_teardown = set(self.traffic.finished())

    def refusal(self) -> str:
        """Why the test's requests were refused, or an empty string. A test fails only once."""
        if self.has_failed:
            return ""
        if self._problem or self.may_forward or self._replay.mismatch is None:
            return self._problem
        from shelfscope.analysis.replays.mismatch_text import mismatch_text

        root = str(self._item.config.rootpath)
        text = mismatch_text(self._replay.mismatch, root, _marker_with)
        return f"{text}\nThe recording is {self._file.shown}. {_IF_INTENDED}"

    def shortfall(self) -> str:
        """What is lacking after a phase that passed, or an empty string."""
        if self.has_failed:
            return ""
        if self.may_forward:
            return self._why_nothing_is_recorded()
        missed = self._missed()
        if not missed:
            return ""
        first = missed[0].endpoint or f"turn {missed[0].number}"
        return (
            f"The agent never sent {first} of {self._file.shown}: "
            f"{count(len(missed), 'recorded request')} did not come.\n{_IF_INTENDED}"
        )

    def save(self) -> None:
        """Write the recording, unless it replayed whole or the test has nothing to put in it."""
        if not self.may_forward or self.is_abandoned:
            return
        live = self._live_flows()
        if self.has_failed and not any(map(_is_answered, live)):
            return
        if self.mode is Mode.NEW and self._file.path.exists() and not live and not self._missed():
            return
        flows = self.traffic.finished()
        in_teardown = set(flows) - (self._before_teardown or set())
        self._file.write(flows, in_teardown, self.paths)
        if self.has_failed:
            notice = f"{self._file.shown} now holds the turns of this failed run."
            self._item.add_report_section("teardown", "shelfscope", notice)

    def _missed(self) -> list[RecordedTurn]:
        """The recorded requests that should have come by now, and have not."""
        is_over = self._before_teardown is not None
        return [
            turn
            for turn in self._replay.unasked()
            if not (turn.endpoint and turn.endpoint.is_look_up)
            and (is_over or PHASE_HEADER not in turn.exchange.headers)
        ]

    def _live_flows(self) -> list[Flow]:
        return [flow for flow in self.traffic.finished() if flow.answered_by is Answerer.PROVIDER]

    def _why_nothing_is_recorded(self) -> str:
        """An agent may swallow the error of a provider that is down, or that refuses its key."""
        live = self._live_flows()
        if not live or any(f.response and f.response.status not in _KEY_REFUSED for f in live):
            return ""
        reason = live[-1].broken or "the provider refused the key"
        return f"Nothing was recorded: {reason}. Check the key and the base URL."


def _marker_with(mask: str) -> str:
    literal = repr(mask) if '"' in mask else f'r"{mask}"'
    return f"@pytest.mark.shelfscope(mask=[{literal}])"


def _is_answered(flow: Flow) -> bool:
    return flow.response is not None and flow.response.status < 400
