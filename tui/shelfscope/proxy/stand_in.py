"""The stand-in: a server's handler that plays a model's API from a script."""

from shelfscope.proxy.addons.script import Answer, Script
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.session import Session


def stand_in(answer: Answer) -> SessionHandler:
    """A handler that replies with what `answer` gives. It forwards nothing and saves nothing."""
    return SessionHandler(Session([Script(answer)]))
