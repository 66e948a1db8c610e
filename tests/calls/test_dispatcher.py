import asyncio
import subprocess
import sys
import threading

import pytest

from shelfscope import AxError, Dispatcher, ToolCall, load
from tests.helpers import RUN, SAMPLE

MAIL = {"to": "a@example.org", "subject": "hi"}
SEND = ToolCall("c1", "call", {"name": "mail_send", "args": MAIL})


def dispatcher(handler, run=RUN):
    return Dispatcher(load(SAMPLE), {"mail_send": handler}, run=run)


def test_doors_run_no_handler_and_a_retry_gets_the_stored_answer_in_any_process(cli):
    sent = []
    ours = dispatcher(lambda args: sent.append((args, threading.current_thread())) or {"n": (1,)})
    assert ours.system() == cli("render", SAMPLE).out
    assert ours.tools("openai") == cli("tools", SAMPLE, "--dialect", "openai").json
    assert "Input schema" in ours.handle(ToolCall("c0", "describe", {"name": "mail_send"}), 0).text
    assert (
        "rollback" in ours.handle(ToolCall("c0", "read", {"path": "deploy"}), 1).text and not sent
    )
    first, direct = ours.handle(SEND, seq=2), ours.handle(ToolCall("c9", "mail_send", MAIL), seq=2)
    assert (first.text, first.is_error, first.outcome) == ('{"n": [1]}', False, "granted")
    assert (direct.text, direct.outcome) == (first.text, "duplicate")
    code = (
        f"from shelfscope import *; d = Dispatcher(load({str(SAMPLE)!r}), {{'mail_send': exit}}, "
        f"{RUN!r}); print(d.handle({SEND!r}, 2).text)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == first.text + "\n"
    assert sent == [(MAIL, threading.current_thread())]
    assert [run["calls"] for run in cli("runs", SAMPLE, "--json").json if run["run"] == RUN] == [3]


def test_what_cannot_run_is_a_result_for_the_model():
    ours = dispatcher(lambda args: 1 / 0, "any name")
    for call, outcome, words in (
        (ToolCall("c", "mail_send", {}), "refused", "required"),
        (ToolCall("c", "git_log", {}), "refused", "no server or handler"),
        (ToolCall("c", "mail_sned", {}), "refused", "mail_send"),
        (SEND, "granted", "ZeroDivisionError"),
    ):
        result = ours.handle(call)
        assert (result.is_error, result.outcome) == (True, outcome) and words in result.text
    with pytest.raises(AxError, match="mail_send"):
        Dispatcher(load(SAMPLE), {"mail_sned": print})


def test_an_interrupted_handler_never_runs_again_at_its_position():
    def interrupted(args):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dispatcher(interrupted).handle(SEND, 0)
    assert dispatcher(pytest.fail).handle(SEND, 0).outcome == "unknown"


async def test_a_repeat_of_a_running_call_is_held_back_once():
    started, finish = [], asyncio.Event()

    async def send(args):
        started.append(args)
        await finish.wait()
        return "sent"

    ours = dispatcher(send)
    first = asyncio.create_task(ours.handle_async(SEND, 0))
    while not started:
        await asyncio.sleep(0.01)
    assert (await ours.handle_async(SEND, 0)).outcome == "unknown"
    assert "held back" in (await ours.handle_async(SEND, 1)).text
    finish.set()
    assert (await first).text == "sent" and len(started) == 1
    # The plain `handle` also works inside a running event loop.
    assert [ours.handle(SEND, seq).outcome for seq in (2, 3)] == ["granted"] * 2
