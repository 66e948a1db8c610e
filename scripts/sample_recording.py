"""Records the sample's agent against a scripted model. Run it after changing that agent.

The requests are the agent's own. The answers, the token counts and the times are made up, and the
recording says so with `answered_by`.
"""

import json
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from shelfscope.base.text import tokens
from shelfscope.prompts.response import Response, Tokens, reply
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.addons.script import Received, Script
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.session import Session
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter

SAMPLE = Path(__file__).resolve().parents[1] / "sample_shelves"
START_MS = 1_796_212_800_000
# The clock in the agent's prompt moves on before this request.
NEXT_MINUTE = 23
FIXED = "return paid - returned"
TASK = "Find where a refund is worked out, and say which file has the fault."


REASONS = {
    "bug": "It has the order, the steps and the amount that was expected, and no older report "
    "describes it. Money is wrong, so it should be fixed today.",
    "duplicate": "The steps and the wrong amount are the same as in #41, and it adds no new case. "
    "I will label it, so that the discussion stays in one place.",
    "question": "The customer asks how long a refund takes, and reports nothing that is broken. "
    "Support can answer that, and no code needs to change.",
}


def call(tool: str, text: str = "", **arguments: object) -> Response:
    return reply(text, [(tool, arguments)])


def triage(number: int, label: str) -> list[Response]:
    why = f"#{number} is about the refund for a returned mug. " + REASONS[label]
    return [call("read_issue", number=number), call("label_issue", why, number=number, label=label)]


WRONG = (
    "paid+returned",
    "paid +returned",
    "(paid + returned)",
    "paid+ returned",
    "payed + returned",
)
SCRIPT = [
    *triage(41, "bug"), *triage(42, "duplicate"), *triage(43, "question"),
    call("read_issue", "This one names a failing build.", number=44),
    call("read_file", path="build.log"),
    call("explore", "The log shows nothing. I will have the code searched.", task=TASK),
    call("read_file", path="cart.py"),
    call("read_file", path="calc.py"),
    reply("calc.py has the fault: refund() adds what was returned."),
    call("run_tests"),
    *(call("edit_file", path="calc.py", old=f"return {old}", new=FIXED) for old in WRONG),
    call("read_file", "My edits do not match. I will read the file.", path="calc.py"),
    call("edit_file", path="calc.py", old="return paid + returned", new=FIXED),
    call("run_tests"),
    call("label_issue", number=44, label="fixed"),
    *(step for n in range(45, 50) for step in triage(n, "duplicate")),
    reply("Nine issues are labelled, and #44 is fixed in calc.py.\ntest_refund proves it."),
]  # fmt: skip


class Model:
    """Answers from the script, and counts tokens as a provider with a prompt cache would."""

    def __init__(self) -> None:
        self.asked = 0
        self._cached: dict[str, int] = {}

    def __call__(self, received: Received) -> Response:
        request, response = received.request, SCRIPT[self.asked]
        self.asked += 1
        sent, system = tokens(len(received.raw), request.model) + 350, request.blocks[0].text
        read, self._cached[system] = self._cached.get(system, 0), sent
        output = 40 + sum(len(block.text) for block in response.blocks) // 4
        return response._replace(tokens=Tokens(3, output, read, sent - read))


def record(file: str) -> None:
    model = Model()
    with (
        RecordingWriter("..", "agent.py", Answerer.SCRIPTED, file) as writer,
        LoopbackServer() as server,
    ):
        server.serve(SessionHandler(Session([Script(model), Save(writer)])))
        os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="placeholder")
        with patch.object(time, "strftime", lambda form: f"12:0{int(model.asked >= NEXT_MINUTE)}"):
            sys.argv[1:] = []
            runpy.run_path(str(SAMPLE / "agent/agent.py"), run_name="__main__")


with tempfile.TemporaryDirectory() as scratch:
    os.environ["XDG_STATE_HOME"] = scratch
    record(f"{scratch}/run.jsonl")
    header, *turns = map(json.loads, Path(scratch, "run.jsonl").read_text("utf-8").splitlines())
header |= {"id": "sample", "time_ms": START_MS}
for n, turn in enumerate(turns):
    took = 1800 + n * 613 % 1500
    turn |= {
        "time_ms": START_MS + 3600 * n,
        "first_byte_ms": took,
        "duration_ms": took,
        "headers": {},
        "answered_by": Answerer.SCRIPTED,
    }
lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in (header, *turns))
(SAMPLE / "runs/triage.jsonl").write_text("".join(lines), "utf-8")
