"""An agent that makes the given calls in a process of its own, and prints each result."""

import dataclasses
import json
import os
import signal
import sys

from shelfscope import Dispatcher, ToolCall, load

workspace, ledger, ending, calls = sys.argv[1:]


def pay(args):
    with open(ledger, "a") as file:
        print(json.dumps(args), file=file)
    if ending == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    return "receipt R-1"


dispatcher = Dispatcher(load(workspace), {"pay": pay, "look": str}, run="order")
for name, args, seq in json.loads(calls):
    print(json.dumps(dataclasses.asdict(dispatcher.handle(ToolCall("c", name, args), seq))))
