"""Runs `shelfscope try --host` beside a scripted provider, in a network namespace of its own.

Usage: try_host.py CALLS ARGUMENT… CALLS is JSON: the calls of each response, in order.
"""

import json
import subprocess
import sys

from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in

script = json.loads(sys.argv[1])


def answer(received):
    if not received.request.tools:
        return reply('{"complexity_reasoning": "-", "complexity_score": 100}', (), Tokens(5, 5))
    results = [block.text for block in received.request.blocks if block.role == "tool"]
    print("results:", results, file=sys.stderr, flush=True)
    return reply("", script.pop(0), Tokens(100, 5))


with LoopbackServer(8123) as server:
    server.serve(stand_in(answer))
    sys.exit(subprocess.call([sys.executable, "-m", "shelfscope", *sys.argv[2:]]))
