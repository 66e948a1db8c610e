"""The wire formats against the providers' own SDKs, in both directions."""

import base64
import json

import anthropic
import openai
import pytest
from google import genai

from shelfscope.prompts.request import BlockKind
from shelfscope.prompts.response import ProviderError, Response, Tokens, reply
from shelfscope.prompts.wire import FORMATS, format_of
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in
from tests.sdks import ASK, PIXEL, SCHEMA

ANSWER = reply("Weighing.", [("weigh", {"item": "clay é"})], Tokens(30, 7, cache_read=100))
cases = pytest.mark.parametrize("name", list(FORMATS))
streams = pytest.mark.parametrize("is_streamed", [False, True])


def exchange(name, is_streamed, response):
    received = []
    with LoopbackServer() as server:
        server.serve(stand_in(lambda request: received.append(request) or response))
        read = ASK[name](server.url, is_streamed)
    return received[0], read


@cases
@streams
def test_the_sdk_reads_our_response_and_we_read_its_request(name, is_streamed):
    received, read = exchange(name, is_streamed, ANSWER)
    assert read == ("Weighing.", [("weigh", {"item": "clay é"})], 130, 7)
    request = received.request
    assert format_of(received.body, received.path) is FORMATS[name]
    assert (request.model, request.is_streamed) == ("m1", is_streamed)
    assert [(block.role, block.kind) for block in request.blocks] == [
        ("system", BlockKind.TEXT),
        ("user", BlockKind.TEXT),
        ("user", BlockKind.IMAGE),
    ]
    assert [block.text for block in request.blocks[:2]] == ["Be brief.", "Weigh this."]
    assert base64.urlsafe_b64decode(request.blocks[2].data) == PIXEL
    (tool,) = request.tools
    assert (tool.name, tool.description) == ("weigh", "Weighs an item.")
    assert json.dumps(tool.input_schema, sort_keys=True) == json.dumps(SCHEMA, sort_keys=True)


@cases
@streams
def test_the_sdk_raises_our_error_with_its_message(name, is_streamed):
    refusal = Response(error=ProviderError(400, "invalid_request_error", "The kiln is full."))
    errors = (anthropic.BadRequestError, openai.BadRequestError, genai.errors.ClientError)
    with pytest.raises(errors, match="The kiln is full"):
        exchange(name, is_streamed, refusal)
