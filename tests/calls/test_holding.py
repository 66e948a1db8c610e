"""A retry does not act twice because the model answered differently."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from shelfscope import Dispatcher, NothingHappened, ToolCall, load
from shelfscope.calls.store import Store
from tests.helpers import eventually, tool
from tests.mcp.test_serve import host

ACME = {"to": "acme", "amount": 10, "memo": "Invoice 17"}
BOLT = {**ACME, "to": "bolt"}
REWORDED = {**ACME, "memo": "paying invoice #17"}
FLOAT = {**ACME, "amount": 10.0}
RENAMED = {**ACME, "to": "ACME Ltd"}
LOOK = "look"


class Shop:
    """Each `agent` is a new Dispatcher on one run, with only the store in common."""

    def __init__(self, ws):
        self.ws, self.paid = ws, []
        tools = [
            tool("pay"),
            tool("look", annotations={"readOnlyHint": True}),
            tool("put", annotations={"idempotentHint": True}),
        ]
        ws.write("tools.json", tools)

    def pay(self, args):
        self.paid.append(args)
        return "receipt R-1"

    def agent(self, pay=None):
        handlers = {"pay": pay or self.pay, "look": str, "put": str}
        return Dispatcher(load(self.ws.path), handlers, run="order")

    def run(self, *calls, start=0):
        """The outcomes of the calls, in a new agent. With `start=None` it gives no `seq`."""
        agent = self.agent()
        return [
            agent.handle(call_for(args), None if start is None else start + n).outcome
            for n, args in enumerate(calls)
        ]

    def process(self, *calls, ending="finished"):
        ledger = self.ws.path.parent / "ledger"
        script = Path(__file__).with_name("paying.py")
        command = [sys.executable, script, self.ws.path, ledger, ending, json.dumps(calls)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == (-signal.SIGKILL if ending == "killed" else 0), done.stderr
        self.paid = ledger.read_text().splitlines()
        return [json.loads(line) for line in done.stdout.splitlines()]


def call_for(args):
    return ToolCall("c", LOOK, {}) if args == LOOK else ToolCall("c", "pay", args)


@pytest.fixture
def shop(ws):
    return Shop(ws)


@pytest.mark.parametrize(("ending", "told"), [("finished", "R-1"), ("killed", "may have acted")])
def test_a_new_process_without_seq_is_told_what_was_done_and_can_insist(shop, ending, told):
    payment = ("pay", ACME, None)
    shop.process(payment, ending=ending)
    (held,) = shop.process(payment)
    assert (held["outcome"], held["is_error"], held["repeats"]) == ("refused", True, 0)
    for words in (told, "Invoice 17", "Sending it again will run it"):
        assert words in held["text"]
    assert len(shop.paid) == 1
    assert [r["outcome"] for r in shop.process(payment, payment)] == ["refused", "granted"]
    assert len(shop.paid) == 2


@pytest.mark.parametrize("again", [ACME, REWORDED, FLOAT, RENAMED])
def test_a_moved_position_is_held_even_if_each_call_has_its_own_agent(shop, again):
    shop.run(ACME)
    outcomes = [shop.run(args, start=seq)[0] for seq, args in enumerate([LOOK, again, again, BOLT])]
    assert outcomes == ["granted", "refused", "granted", "granted"]


@pytest.mark.parametrize("again", [REWORDED, FLOAT, RENAMED])
def test_another_wording_at_the_same_position_is_held_on_every_retry(shop, again):
    shop.run(ACME)
    for _ in range(2):
        held = shop.agent().handle(call_for(again), 0)
        assert (held.outcome, held.diverges, "R-1" in held.text) == ("refused", True, True)
    first = shop.agent().handle(call_for(ACME), 0)
    assert (first.outcome, first.text, shop.paid) == ("duplicate", "receipt R-1", [ACME])


@pytest.mark.parametrize("again", [REWORDED, FLOAT, {"to": "acme", "amount": 10}])
def test_another_wording_without_seq_is_held(shop, again):
    shop.run(ACME, start=None)
    assert shop.run(LOOK, again, start=None) == ["granted", "refused"]


def test_each_payment_that_was_left_behind_is_held(shop):
    shop.run(ACME, BOLT)
    assert shop.run(LOOK, RENAMED, {**BOLT, "to": "Bolt"})[1:] == ["refused", "refused"]


def test_a_duplicate_shows_which_way_a_third_try_went(shop):
    shop.run(LOOK)
    shop.run(ACME)
    assert shop.run(LOOK, ACME) == ["duplicate", "refused"]
    assert shop.run(ACME, BOLT) == ["duplicate", "granted"]


def test_a_hold_that_a_later_try_never_saw_releases_nothing(shop):
    shop.run(ACME)
    shop.run(REWORDED)
    assert shop.run(LOOK, REWORDED) == ["granted", "refused"]


def test_a_run_that_goes_on_is_not_held(shop):
    assert shop.run(ACME, ACME, start=None) == ["granted"] * 2
    others = BOLT, {**ACME, "amount": 11}, {**ACME, "memo": "Invoice 18"}
    assert shop.run(*others, start=None) == ["granted"] * 3
    again = shop.agent().handle(call_for(ACME), 5)
    assert (again.outcome, again.repeats, again.diverges) == ("granted", 0, False)


def test_positions_that_arrive_out_of_order_are_not_a_new_start(shop):
    assert shop.run(ACME, start=1) + shop.run(BOLT) == ["granted"] * 2


@pytest.mark.parametrize("name", ["look", "put"])
def test_read_only_and_idempotent_tools_are_exempt(shop, name):
    for seq in (None, None, 0):
        assert shop.agent().handle(ToolCall("c", name, {"n": seq}), seq).outcome == "granted"


@pytest.mark.parametrize("again", [ACME, REWORDED])
def test_a_handler_that_raised_may_have_acted(shop, again):
    def pay(args):
        shop.pay(args)
        raise TimeoutError("the bank is slow")

    agent = shop.agent(pay)
    first, other, held, resent = (agent.handle(call_for(a)) for a in (ACME, BOLT, again, again))
    assert (held.outcome, "the bank is slow" in held.text) == ("refused", True)
    assert {first.outcome, other.outcome, resent.outcome} == {"granted"}
    assert shop.paid == [ACME, BOLT, again]


def test_after_nothing_happened_the_call_runs_at_once(shop):
    def pay(args):
        raise NothingHappened("the bank is closed")

    failed = shop.agent(pay).handle(call_for(ACME), 0)
    assert (failed.outcome, "the bank is closed" in failed.text) == ("refused", True)
    assert shop.run(LOOK, ACME) == ["granted"] * 2


@pytest.mark.parametrize("shares_a_dispatcher", [True, False])
def test_sixteen_threads_pay_once_however_late_they_come(shop, shares_a_dispatcher):
    finish = threading.Event()

    def pay(args):
        receipt = shop.pay(args)
        finish.wait(30)
        return receipt

    first = shop.agent(pay)
    agents = [first if shares_a_dispatcher else shop.agent(pay) for _ in range(16)]
    with ThreadPoolExecutor(16) as pool:
        sent = [pool.submit(agent.handle, call_for(ACME)) for agent in agents[:12]]
        eventually(lambda: sum(each.done() for each in sent) + len(shop.paid) == 12)
        sent += [pool.submit(agent.handle, call_for(ACME)) for agent in agents[12:]]
        eventually(lambda: sum(each.done() for each in sent) + len(shop.paid) == 16)
        finish.set()
    assert sorted(each.result().outcome for each in sent) == ["granted"] + ["refused"] * 15
    assert len(shop.paid) == 1


async def test_calls_sent_together_in_different_words_all_run(shop):
    agent = shop.agent()
    calls = [call_for({**ACME, "memo": memo}) for memo in ("rent", "deposit", "rent")]
    results = await asyncio.gather(*map(agent.handle_async, calls))
    assert sorted(result.outcome for result in results) == ["granted", "granted", "refused"]


def test_a_deleted_run_holds_nothing_back(shop):
    shop.run(ACME, start=None)
    agent = shop.agent()
    agent.handle(call_for(BOLT))
    Store().delete(str(agent.run))
    assert agent.handle(call_for(ACME)).outcome == "granted"


async def test_overlapping_calls_through_serve_act_once(ws):
    ws.server()
    async with host(ws, "auto") as client:
        sent = [client.call_tool("call", {"name": "t_act"}) for _ in range(3)]
        results = await asyncio.gather(*sent)
        assert (sorted(r.is_error for r in results), len(ws.acts)) == ([False, True, True], 1)
        assert not (await client.call_tool("call", {"name": "t_act"})).is_error


async def test_a_call_that_serve_was_killed_in_is_held_on_the_next_connection(ws):
    ws.server()
    call = {"name": "t_act", "args": {"until": str(ws / "go")}}
    async with host(ws, "auto") as client:
        lost = asyncio.create_task(client.call_tool("call", call))
        await asyncio.to_thread(eventually, lambda: ws.acts)
        (ours,) = (child for child in psutil.Process().children() if "serve" in child.cmdline())
        os.kill(ours.pid, signal.SIGKILL)
        await asyncio.gather(lost, return_exceptions=True)
    ws.write("go", "")
    async with host(ws, "auto") as client:
        held = await client.call_tool("call", call)
        assert ("may have acted" in held.content[0].text, len(ws.acts)) == (True, 1)
        assert not (await client.call_tool("call", call)).is_error
    async with host(ws, "auto") as client:
        assert not (await client.call_tool("call", call)).is_error


@pytest.mark.parametrize("depth", [50, 400, 900, 5000])
def test_deeply_nested_arguments_give_a_result(shop, depth):
    nested = []
    for _ in range(depth):
        nested = [nested]
    outcomes = shop.run({"x": nested}, start=None) + shop.run({"x": nested}, start=None)
    assert outcomes in (["granted", "refused"], ["refused", "refused"])


def test_a_message_is_the_same_only_if_it_keeps_most_of_its_words(shop):
    shop.run({"text": "Your order has shipped"}, start=None)
    calls = {"text": "Please rate us"}, {"text": "Good news: your order has shipped!"}
    assert shop.run(*calls, start=None) == ["granted", "refused"]
