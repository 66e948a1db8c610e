import contextlib

import pytest

from tests.proxy.provider import KEY, pointed_at, scripted, serving


@pytest.fixture
def provider(monkeypatch):
    """Starts a provider, points every SDK variable at it, and gives the requests that it gets."""
    with contextlib.ExitStack() as stack:

        def start(answer=None, handler=None):
            seen = []
            url = stack.enter_context(serving(handler) if handler else scripted(answer, seen))
            keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)
            for name, value in (pointed_at(url) | keys).items():
                monkeypatch.setenv(name, value)
            return seen

        yield start
