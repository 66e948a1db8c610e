import asyncio
import contextlib
from uuid import UUID

import pytest

from shelfscope import AxError, IdemKey, ToolCall, claim
from shelfscope.calls import database
from shelfscope.calls.attempt import Attempt
from shelfscope.calls.door_actions import run_door
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.catalog.keys import Duplicate
from shelfscope.mcp.connections import Connections
from shelfscope.sources.assemble import assemble
from tests.helpers import RUN, eventually

CALL = ToolCall("c", "read", {"path": "dev"})


def guard_for(run=RUN, seq=0, call=CALL):
    return claim(set(), IdemKey.derive(UUID(run), seq, call.action()))


WRONG = [
    lambda call: guard_for(seq=1, call=call),
    lambda call: guard_for(run=str(UUID(int=1)), call=call),
    lambda call: guard_for(call=ToolCall("c", call.name, {"path": "other"})),
    lambda call: guard_for(call=call).key,
    lambda call: None,
]


@pytest.fixture
async def connected(ws):
    ws.server()
    snapshot = ws.load()
    async with contextlib.aclosing(Connections()) as connections:
        await connections.connect(*snapshot.plan.servers.values())
        yield connections, assemble(snapshot.workspace, snapshot.options, connections.live())


@pytest.mark.parametrize("wrong", WRONG)
def test_a_door_opens_only_to_this_calls_guard(ws, wrong):
    attempt = Attempt(UUID(RUN), 0, CALL, resolved=CALL)
    assert run_door(guard_for(), attempt, ws.load())["path"] == "dev"
    with pytest.raises(AxError, match="guard is not this call's"):
        run_door(wrong(CALL), attempt, ws.load())


async def test_a_server_is_sent_nothing_without_this_calls_guard(ws, connected):
    connections, snapshot = connected
    call, doc = ToolCall("c", "t_act", {}), snapshot.admitted["tool", "t_act"].doc
    attempt = Attempt(UUID(RUN), 0, call, resolved=call)
    for wrong in WRONG:
        with pytest.raises(AxError, match="guard is not this call's"):
            await connections.run(wrong(call), attempt, doc)
    await connections.run(guard_for(call=call), attempt, doc)
    assert len(ws.acts) == 1


async def test_a_cancelled_call_is_settled_in_the_store(ws, connected):
    connections, snapshot = connected
    pipeline = Pipeline(Store(), connections, "test")
    task = asyncio.create_task(pipeline.call(snapshot, UUID(RUN), 't_act {"until": "never"}'))
    await asyncio.to_thread(eventually, lambda: ws.acts)
    task.cancel()
    await asyncio.wait([task])
    (stored,) = Store().attempts(UUID(RUN))
    assert (stored.outcome, stored.error.subject) == (
        "unknown",
        "it was cancelled after it was sent",
    )


def test_the_store_looks_again_inside_the_transaction_of_a_claim(ws, monkeypatch):
    key = guard_for().key
    attempt = Attempt(UUID(RUN), 0, CALL, resolved=CALL, action=CALL.action(), key=key)
    ours, theirs = Store().seen(attempt), Store().seen(attempt)
    assert key not in ours
    claim(theirs, key)
    with pytest.raises(Duplicate):
        ours.add(key)


def test_claims_are_synced_to_disk(store_path):
    with contextlib.closing(database.connect(str(store_path), create=True)) as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)
