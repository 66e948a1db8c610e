"""The scripted model of the demo's support agent.

It is no language model. It reads the prompt that it is sent, and follows a rule about damage if it
finds one, so that an edit to that rule changes its answer and an edit to any other does not.
"""

import contextlib
import re
from collections.abc import Iterator

from shelfscope.prompts.estimates import estimated_tokens
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Response, Tokens, reply
from shelfscope.proxy.addons.script import Received
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in
from shelfscope.trials.scripted import MODEL

_DAMAGE = re.compile(r"\b(damage|broke|crack|smash|chipped)", re.IGNORECASE)
_CLOSING = re.compile(r"\b(close|cancel|void|call (it )?off)", re.IGNORECASE)
_NEGATION = re.compile(r"\b(never|not|don.t|no|instead of|rather than|without)\b", re.IGNORECASE)
_OUTPUT_TOKENS = 40


def _says_to_close_damaged_orders(sentence: str) -> bool:
    if not _DAMAGE.search(sentence):
        return False
    for clause in re.split(r"[,;:]| but ", sentence):
        closing = _CLOSING.search(clause)
        if closing and not _NEGATION.search(clause[: closing.start()]):
            return True
    return False


def _next_step(request: Request) -> Response:
    tools = {tool.name for tool in request.tools}
    question = " ".join(block.text for block in request.blocks if block.role == "user")
    number = re.search(r"\d{1,9}", question)
    if "lookup_order" not in tools or not number:
        return reply("This script knows only what to do about an order of the sample's shop.")
    order = {"order": int(number[0])}
    results = [block.text for block in request.blocks if block.role == "tool"]
    if not results:
        return reply("Let me look that up.", [("lookup_order", order)])
    if len(results) > 1 or not _DAMAGE.search(question):
        return reply(results[-1])
    system = "\n".join(block.text for block in request.blocks if block.role == "system")
    is_told_to_close = any(map(_says_to_close_damaged_orders, re.split(r"[.!?\n]", system)))
    if is_told_to_close and "cancel_order" in tools:
        return reply("It is damaged, so I will close it.", [("cancel_order", order)])
    if "create_replacement" in tools:
        return reply("I am sorry. I will send a new one.", [("create_replacement", order)])
    return reply("I am sorry, but I have no way to send a new one.")


def support_model(received: Received) -> Response:
    """The answer to one request. Its token counts are estimates."""
    used = Tokens(estimated_tokens(received.request), _OUTPUT_TOKENS)
    return _next_step(received.request)._replace(tokens=used, model=MODEL)


@contextlib.contextmanager
def serving_the_support_model() -> Iterator[str]:
    """Serve the model on a loopback port, from a thread of its own, and give its address."""
    with LoopbackServer() as server:
        server.serve(stand_in(support_model))
        yield server.url
