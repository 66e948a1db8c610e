"""Keeps all the samples of one trial in one run, in the order that they were answered."""

from collections.abc import Callable

from shelfscope.prompts.request import Request
from shelfscope.runs.asks import ask_in
from shelfscope.runs.draft import plain_words
from shelfscope.runs.threads.thread import Thread, first_message


class TrialThreads:
    """The trials of one file: one for each message that was tried. `start` makes a new thread."""

    def __init__(self, start: Callable[[Request], Thread]) -> None:
        self._start = start
        self._by_message: dict[str, Thread] = {}
        self._latest: Thread | None = None
        # The side requests that came before any sample.
        self._early: list[Thread] = []

    def thread_for(self, request: Request, session: str) -> Thread:
        """The thread that a trial's request belongs to. `session` is the host's id for a sample."""
        message = ask_in(first_message(request))
        thread = self._by_message.get(message)
        if thread is None or _is_side_request(request, thread):
            thread = self._start(request)
        sessions = dict.fromkeys([*thread.run.session.split(), *session.split()])
        thread.run.session = " ".join(sessions)
        if _is_side_request(request, thread):
            thread.run.is_side_request = True
            thread.run.about = f"side request: {plain_words(thread.opening)}"
            self._early.append(thread)
        else:
            self._by_message[message] = self._latest = thread
        while self._latest and self._early:
            self._early.pop().run.parent = self._latest.run.id
        return thread


def _is_side_request(request: Request, thread: Thread) -> bool:
    """A host's request with no tools is its own, such as for a route or a title."""
    return bool(thread.run.host) and not request.tools
