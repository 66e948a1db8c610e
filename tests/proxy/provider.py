"""A scripted provider on loopback, and a recorder in front of it."""

import contextlib
import json
import os
import signal
import subprocess
import urllib.error
import urllib.request

from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in
from tests.helpers import SHELFSCOPE

KEY = "placeholder-key-0123456789"


class OpenServer(LoopbackServer):
    """Takes any request, as a provider or a proxy does."""

    def __init__(self):
        super().__init__()
        self.url = self.url.rpartition("/")[0]

    def _guarded(self, handler):
        return handler


@contextlib.contextmanager
def serving(handler):
    with OpenServer() as server:
        server.serve(handler)
        yield server.url


def scripted(answer=None, seen=None):
    def respond(received):
        if seen is not None:
            seen.append(received)
        return answer(received) if answer else reply("Done.", (), Tokens(10, 2))

    return serving(stand_in(respond))


def pointed_at(url):
    return {
        "ANTHROPIC_BASE_URL": url,
        "OPENAI_BASE_URL": f"{url}/v1",
        "GOOGLE_GEMINI_BASE_URL": url,
    }


class Recorder:
    """`shelfscope record` with no command. `err` is its summary, once it has ended."""

    def __init__(self, folder, upstream, *flags, env=None):
        self.process = subprocess.Popen(
            [*SHELFSCOPE, "record", *map(str, flags)],
            cwd=folder,
            env={**os.environ, **pointed_at(upstream), **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.urls = dict(self.process.stdout.readline().strip().split("=", 1) for _ in range(3))
        self.anthropic, self.openai, self.gemini = self.urls.values()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.send_signal(signal.SIGTERM)
        self.err = self.process.communicate(timeout=60)[1]


def post(url, body, **headers):
    """Gives the status, the headers and the body of the response."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, data, named), timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def question(text="Hello there.", **more):
    return {"model": "m1", "max_tokens": 9, "messages": [{"role": "user", "content": text}], **more}
