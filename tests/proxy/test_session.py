"""A Session that is made from plain Python, with no command line."""

import asyncio
import contextlib
import json
import re

import pytest

from shelfscope.base.errors import invalid
from shelfscope.prompts.response import ProviderError, reply
from shelfscope.proxy.addons.replay import Mismatch, Replay, recorded_turns
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.addons.script import Script
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow, HttpRequest
from shelfscope.proxy.handler import SessionHandler
from shelfscope.proxy.matching import Difference, Matcher
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.session import Addon, Session
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.runs.library import RunLibrary, Scope
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.proxy.provider import post, question, scripted
from tests.runs.recorded import Tape


def send(session, body, path="/v1/messages"):
    return asyncio.run(session.run(Flow(HttpRequest("POST", path).with_json(body))))


def turns_in(file):
    library = RunLibrary(None, ())
    found = library.resolve(str(file), Scope())
    return recorded_turns(
        library.open(each) for each in library.runs if each.file == found.run.file
    )


@contextlib.contextmanager
def in_front_of(upstream, *addons):
    """Serves a Session on loopback, and gives the address to post a turn to."""
    session = Session(addons, Outbound({}))
    with LoopbackServer() as server:
        upstreams = Upstreams(server.url)
        base = upstreams.add("anthropic", upstream, "the test")
        server.serve(SessionHandler(session, upstreams), session.aclose)
        yield base.partition("?")[0] + "/v1/messages"


def test_a_session_records_and_replays_and_prints_nothing(ws, capfd):
    with RecordingWriter(str(ws), "test", Answerer.STAND_IN, ws / "run.jsonl") as writer:
        session = Session([Script(lambda received: reply("Two kilos.")), Save(writer)])
        recorded = send(session, question())
    (turn,) = turns_in(writer.path)
    assert (turn.exchange.id, turn.exchange.answered_by) == (recorded.id, "stand-in")
    replay = Replay([turn])
    flow = send(Session([replay]), question())
    assert (answer_of(flow).text, flow.answered_by) == ("Two kilos.", Answerer.REPLAY)
    assert (replay.mismatch, replay.unasked(), capfd.readouterr()) == (None, [], ("", ""))


def test_equal_requests_get_their_answers_in_the_recorded_order(ws):
    tape = Tape(ws)
    for text in ("First.", "Second.", "Third."):
        tape.add(question(), reply(text))
    replay = Replay(turns_in(tape.path))
    answers = [answer_of(send(Session([replay]), question())) for _ in range(4)]
    assert [answer.text for answer in answers] == ["First.", "Second.", "Third.", ""]
    assert replay.mismatch == Mismatch(nearest=None)


def test_a_mismatch_names_the_nearest_turn_and_each_difference(ws):
    tape = Tape(ws)
    tape.add(question("Other.", system="Be long."), reply("No."))
    tape.add(question(system="Be brief.\nTime: 1"), reply("Yes."))
    turns, ends = turns_in(tape.path), []
    replay = Replay(turns, Matcher([re.compile(r"Time: \d")]), lambda: ends.append(1))
    flow = send(Session([replay]), question(system="Be kind.\nTime: 2", top_k=3))
    assert flow.response.status == 400
    assert replay.mismatch[:2] == (
        turns[1],
        (
            Difference("/system", "Be brief.\n‹masked›", "Be kind.\n‹masked›"),
            Difference("/top_k", None, "3"),
        ),
    )
    # Even a request that the recording holds is refused from then on.
    assert send(Session([replay]), question("Other.", system="Be long.")).response.status == 400
    assert ends == [1]


@pytest.mark.parametrize(
    ("old", "new", "matches"),
    [
        ({"messages": [{"a": 1, "b": 2}]}, {"messages": [{"b": 2, "a": 1}]}, True),
        ({"request": {"session_id": "1", "a": 1}}, {"request": {"session_id": "2", "a": 1}}, True),
        ({"messages": [{"metadata": 1}]}, {"messages": [{"metadata": 2}]}, False),
        ({"messages": ["a", "b"]}, {"messages": ["b", "a"]}, False),
        ({"messages": ["a"]}, {"messages": "a"}, False),
        ({"messages": ["a"]}, {"input": ["a"]}, False),
        ({"messages": [{"a": 1}]}, {"messages": [{"a": True}]}, False),
        ({"messages": ["\ud800"]}, {"messages": ["\ud801"]}, False),
    ],
)
def test_what_counts_as_the_same_request(old, new, matches):
    matcher = Matcher()
    assert (matcher.digest("/m", old) == matcher.digest("/m", new)) is matches
    assert (not matcher.differences("/m", old, "/m", new)) is matches


def test_a_replay_can_hand_over_to_the_provider(ws):
    tape, seen = Tape(ws), []
    tape.add(question("One"), reply("Recorded."))
    tape.add(question("Two"), reply("Recorded."))
    replay = Replay(turns_in(tape.path)[:1], then_live=True)
    with (
        scripted(seen=seen) as url,
        RecordingWriter(str(ws), "test", Answerer.PROVIDER, ws / "new.jsonl") as writer,
        in_front_of(
            url.replace("//", "//ann:secret@") + "/gw?k=secret", replay, Save(writer)
        ) as to,
    ):
        assert b"Recorded." in post(to, question("One"))[2]
        assert b"Done." in post(to, question("Two"))[2]
    assert [received.body for received in seen] == [question("Two")]
    assert "secret" not in (ws / "new.jsonl").read_text()
    saved = [turn.exchange for turn in turns_in(writer.path)]
    assert [(each.answered_by, each.upstream) for each in saved] == [
        ("replay", f"{url}/gw"),
        ("provider", f"{url}/gw"),
    ]


def test_a_destination_shows_no_credential():
    upstreams = Upstreams("http://here")
    upstreams.add("a", "https://ann:secret@b.test:8/v1/?key=secret", "A")
    destination = upstreams.resolve("/a/v1/responses?key=secret", set())
    assert destination.upstream == "https://b.test:8/v1" and "secret" not in repr(destination)


class Noting(Addon):
    def __init__(self, name, notes):
        self.name, self.notes = name, notes

    async def request(self, flow):
        self.notes.append(f"{self.name} request")

    async def response(self, flow):
        self.notes.append(f"{self.name} response")

    def done(self, flow):
        self.notes.append(f"{self.name} done")


def test_requests_go_down_the_list_and_responses_come_back_up():
    notes = []
    with scripted() as url, in_front_of(url, Noting("a", notes), Noting("b", notes)) as to:
        post(to, question())
    assert notes == ["a request", "b request", "b response", "a response", "b done", "a done"]


def test_an_addon_can_edit_hold_and_retry_a_request():
    class Insist(Addon):
        async def request(self, flow):
            flow.request = flow.request.with_json(question(f"Try number {flow.tries}"))
            flow.is_held = True

        async def response(self, flow):
            flow.is_retried = answer_of(flow).error is not None

    def busy_at_first(received):
        text = received.request.blocks[-1].text
        return reply(text)._replace(error=ProviderError(529, "", "Busy") if "1" in text else None)

    with scripted(busy_at_first) as url, in_front_of(url, Insist()) as to:
        status, _, body = post(to, question())
    assert (status, json.loads(body)["content"][0]["text"]) == (200, "Try number 2")


def test_a_refused_request_is_neither_sent_nor_saved(ws):
    class Refuse(Addon):
        async def request(self, flow):
            raise invalid("send it", "it costs too much", "Raise the cap.")

    seen = []
    with (
        scripted(seen=seen) as url,
        RecordingWriter(str(ws), "test", Answerer.PROVIDER) as writer,
        in_front_of(url, Refuse(), Save(writer)) as to,
    ):
        status, _, body = post(to, question())
    assert (status, seen, writer.written) == (403, [], 0) and b"it costs too much" in body
