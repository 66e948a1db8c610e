"""Requests that ask for no turn, such as for embeddings, a compaction, a token count or a file."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from shelfscope.base.jsontext import Record, record_of, text_of
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import gemini
from shelfscope.prompts.wire.usage import openai_tokens
from shelfscope.proxy.flow import Flow
from shelfscope.runs.exchange import Exchange, StoredExchange
from shelfscope.runs.record_lines import parse

_VERSION_STEP = re.compile(r"/v\d+[a-z]*\d?(?=[/:])")
_TOKEN_COUNTS = ("/count_tokens", ":countTokens", "/input_tokens")


class Endpoint(NamedTuple):
    """What a request asks for. `path` has no part of the base URL, which may differ next time."""

    method: str
    path: str

    @classmethod
    def of_flow(cls, flow: Flow) -> "Endpoint":
        return cls(flow.request.method, _below_base_url(flow.request.path, flow.upstream))

    @classmethod
    def of_exchange(cls, exchange: Exchange) -> "Endpoint":
        return cls(exchange.method, _below_base_url(exchange.path, exchange.upstream))

    @property
    def counts_tokens(self) -> bool:
        return self.path.endswith(_TOKEN_COUNTS)

    @property
    def is_look_up(self) -> bool:
        """Whether it only reads. A client may keep the answer, or ask for it again and again."""
        return self.method in ("GET", "HEAD", "OPTIONS") or self.counts_tokens

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def _below_base_url(path: str, upstream: str) -> str:
    """What follows the API's version, or else the upstream's own path, or else the last step."""
    if versions := list(_VERSION_STEP.finditer(path)):
        return path[versions[-1].end() :]
    base = urlsplit(upstream).path.rstrip("/")
    return "/" + path.rpartition(f"{base}/")[2]


def comparable_body(content: bytes) -> Record:
    """Any request's body as a JSON object, which a Matcher can compare."""
    if (value := parse(content)) is not None:
        return value
    text = content.decode(errors="backslashreplace")
    if boundary := re.match(r"--(\S{1,70})\r\n", text):
        # A client makes up a new boundary for each multipart body.
        text = text.replace(f"--{boundary[1]}", "--boundary")
    return {"body": text}


def stated_usage(stored: StoredExchange) -> tuple[str, Tokens]:
    """The model and the tokens that an exchange states. Either may be empty."""
    response = parse(stored.raw_response() or b"") or {}
    usage = record_of(response.get("usage"))
    if "usageMetadata" in response:
        tokens = gemini.decode_response(response).tokens
    elif "prompt_tokens" in usage:
        tokens = openai_tokens(usage, "prompt_tokens", "completion_tokens")
    else:
        tokens = openai_tokens(usage, "input_tokens", "output_tokens")
    model = text_of(response.get("model"))
    if not model and (body := stored.body()):
        model = text_of(body.value.get("model"))
    if not model and (named := re.search(r"/models/([^/:]+):", stored.exchange.path)):
        model = named[1]
    return model, tokens
