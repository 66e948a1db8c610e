"""Projects that use the plug-in, each run by a pytest of its own against a scripted provider."""

import os

import pytest

from shelfscope.prompts.response import Tokens, reply
from tests.proxy.provider import pointed_at, scripted

KEY = "real-key-4f9a8b7c6d5e4f3a2b1c"
KEY_NAMES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
# A client with no SDK, which is quick to import. It reads its address and its key at import.
AGENT = """
import json, os, urllib.request
URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]
def ask(text):
    body = {"model": "m1", "messages": [{"role": "user", "content": text}]}
    headers = {"authorization": f"Bearer {KEY}"}
    request = urllib.request.Request(f"{URL}/chat/completions", json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


def answer(received):
    """Calls `weigh` once if it is offered, and else repeats the last thing that was said."""
    blocks = received.request.blocks
    if received.request.tools and not any(block.role == "tool" for block in blocks):
        return reply("Weighing.", [("weigh", {"item": "mug"})], Tokens(9, 3))
    return reply(f"Heard: {blocks[-1].text}", (), Tokens(9, 3))


class Project:
    """`seen` has the requests that reached the provider during the last run."""

    key = KEY

    def __init__(self, pytester, url, seen):
        self.pytester, self.url, self.seen = pytester, url, seen
        self.path = pytester.path
        pytester.makeconftest('pytest_plugins = ["shelfscope.pytest_plugin"]')
        self.write(agent=AGENT)

    def write(self, **modules):
        self.pytester.makepyfile(**modules)

    def run(self, *args, is_online=False):
        """Offline there is no key, but the provider is still there to show what escapes."""
        self.seen.clear()
        with pytest.MonkeyPatch.context() as patch:
            keys = dict.fromkeys(KEY_NAMES, KEY) if is_online else {}
            for name, value in (pointed_at(self.url) | keys).items():
                patch.setenv(name, value)
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
            # A test may rewrite a module within the second, which its bytecode would not show.
            for stale in self.path.rglob("*.pyc"):
                os.remove(stale)
            return self.pytester.runpytest_subprocess("--strict-markers", *args, timeout=120)

    def record(self, *args, mode="new"):
        return self.run(f"--shelfscope-record={mode}", *args, is_online=True)

    def recordings(self):
        return {path.name: path.read_text() for path in self.path.glob("recordings/*/*")}


@pytest.fixture
def project(pytester):
    seen = []
    with scripted(answer, seen) as url:
        yield Project(pytester, url, seen)
