"""Faults in what a run sent: its tools, placeholders and Python reprs."""

import os
import re
from threading import Lock
from weakref import WeakKeyDictionary

from shelfscope.analysis.runs.problems.python_reprs import PythonReprs
from shelfscope.analysis.runs.problems.sent_tools import SentTools
from shelfscope.analysis.runs.problems.unfilled import UnfilledPlaceholders
from shelfscope.base.findings import Finding
from shelfscope.hosts import registry
from shelfscope.prompts.request import Request
from shelfscope.runs.model import ANY_AGENT, EventKind, Run, RunContents, Turn

# A log does not say which program sent its requests, but a host's system prompt does.
_HOST_PROMPT = re.compile(
    r"You are (Claude Code|a Claude agent|Codex|[Oo]pen[Cc]ode|Gemini CLI)\b|in the Codex CLI"
)


class _Checks:
    """The checks of one run. They keep what they found, so a followed run is read only once."""

    def __init__(self) -> None:
        self.tools = SentTools()
        self.placeholders = UnfilledPlaceholders()
        self.reprs = PythonReprs()
        self.is_host = False
        self.turns_read = 0
        self.events_read = 0
        self._setups_seen: set[tuple[int, ...]] = set()

    def read_new_turns(self, run: Run, folder: str) -> None:
        """Reads a turn's request only if it may hold something that no earlier one had."""
        self.is_host = self.is_host or (run.host or run.source) in registry.names()
        if self.is_host and run.source not in ANY_AGENT:
            # A transcript's messages are the host's own, or were typed by a person.
            for n in range(self.turns_read, len(run.turns)):
                self.tools.add(n, run.tools_at(run.turns[n]) or ())
            self.turns_read = len(run.turns)
            return
        with_placeholders = self._turns_with_placeholders(run)
        for n in range(self.turns_read, len(run.turns)):
            turn = run.turns[n]
            if self._has_new_setup(turn) or n in with_placeholders:
                (recorded,) = run.requests([turn])
                if recorded:
                    self.is_host = self.is_host or _is_from_host(recorded.request)
                    self.tools.add(n, recorded.request.tools)
                    self.placeholders.add(run, n, recorded.request, self.is_host, folder)
            elif run.exchange_at(turn):
                self.tools.add(n, run.tools_at(turn) or ())
        self.turns_read = len(run.turns)

    def _has_new_setup(self, turn: Turn) -> bool:
        if turn.sizes is None:
            return True
        setup = (*turn.sizes[:2], turn.setup_hash)
        is_new = setup not in self._setups_seen
        self._setups_seen.add(setup)
        return is_new

    def _turns_with_placeholders(self, run: Run) -> set[int]:
        """The new turns that follow a message from the user with a placeholder in it."""
        kinds = (EventKind.USER, EventKind.CONTEXT)
        said = [event for event in run.events[self.events_read :] if event.kind in kinds]
        self.events_read = len(run.events)
        texts = run.fetch([event.at for event in said])
        return {
            event.turn + 1
            for event, text in zip(said, texts, strict=True)
            if isinstance(text, str) and self.placeholders.is_any_new_in(text)
        }


_checks_by_file: WeakKeyDictionary[RunContents, dict[tuple[str, str], _Checks]]
_checks_by_file = WeakKeyDictionary()
_lock = Lock()


def _is_from_host(request: Request) -> bool:
    opening = (block.text[:200] for block in request.blocks[:3] if block.role == "system")
    return any(map(_HOST_PROMPT.search, opening))


def findings(run: Run, folder: str = "") -> list[Finding]:
    """A placeholder is traced in the run's own folder, or else in `folder` or the current one."""
    if run.workspace and os.path.isdir(run.workspace):
        folder = run.workspace
    with _lock:
        of_file = _checks_by_file.setdefault(run.contents, {})
        checks = of_file.get((run.id, folder))
        if checks is None or checks.turns_read > len(run.turns):
            checks = of_file[run.id, folder] = _Checks()
        checks.read_new_turns(run, folder or os.getcwd())
        return [
            *checks.tools.findings(run, checks.is_host),
            *checks.placeholders.findings,
            *checks.reprs.findings(run, checks.is_host),
        ]
