"""What a recording's file holds, what damage to it costs, and the work of reading it."""

import json
import os
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from shelfscope.base.sequences import Incremental, shared_length
from shelfscope.prompts.request import BlockKind
from shelfscope.prompts.request_rules import request_findings
from shelfscope.prompts.response import reply
from shelfscope.prompts.wire import anthropic, content, parse_request
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.formats import reader_for
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.lines import ForkPoint, StoredBodies
from shelfscope.runs.recordings.packing import Packer
from shelfscope.runs.recordings.unpacking import PackedExchange, Pieces
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.helpers import ROOT
from tests.runs.recorded import Tape, read

WEIGH = [("weigh", {"item": "clay"})]
TEXTS = st.lists(
    st.sampled_from(['"', "\n\n", "\n", "\\n", "\\", "x" * 300, "é", "\ud800", "😀", '{"$zlib"'])
).map("".join)
KEYS = st.sampled_from(["messages", "request", "$listed", "é", "k" * 600, "text"])
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(KEYS, inner),
    max_leaves=25,
)
LAYOUTS = st.sampled_from(
    [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}, {"ensure_ascii": False}]
)
BODIES = st.binary() | st.builds(
    lambda value, layout, end: json.dumps(value, **layout).encode(errors="surrogatepass") + end,
    st.dictionaries(KEYS, VALUES),
    LAYOUTS,
    st.sampled_from([b"", b"\n", b"x"]),
)


def conversation(ws, turns):
    tape = Tape(ws)
    chat = tape.chat("Weigh it.", "Be exact. " * 100)
    for n in range(turns):
        chat.turn(f"Step {n}.", WEIGH).results(f"Pot {n} weighs 2 kg. " * 40)
    return tape


def lines_of(path):
    return Path(path).read_bytes().splitlines(keepends=True)


@given(st.lists(BODIES, max_size=4))
def test_any_bodies_come_back_byte_for_byte(bodies):
    packer, pieces = Packer(), Pieces()
    for number, body in enumerate(bodies):
        packed = packer.pack(body, number)
        pieces.add({name: Raw(piece) for name, piece in packed.pieces.items()})
        line = StoredBodies(
            number=number,
            indent=packed.indent,
            ending=packed.ending,
            request=Raw(packed.request),
            response=Raw(b"{}"),
        )
        stored = PackedExchange(Exchange(), line, pieces)
        assert stored.raw_request() == body
        if not packed.request.startswith(b'{"$bytes"'):
            assert stored.body() == (json.loads(body), False)


def test_repeated_content_is_stored_once_even_behind_a_changing_clock(ws):
    tape = Tape(ws)
    chat = tape.chat("Begin.")
    rules = "".join(f"Rule {k}. " * 40 + "\n\n" for k in range(50))
    for n in range(100):
        chat.body["system"] = f"Time: {n}\n\n{rules}"
        chat.turn("", WEIGH).results(f"{n} " * 1000)
    assert os.path.getsize(tape.path) < 1.8 * len(json.dumps(chat.body))


@pytest.mark.parametrize("kind", ["$group", "$listed", "$joined"])
def test_a_few_lines_cannot_expand_without_limit(kind):
    pieces = Pieces()
    pieces.add({"0": Raw(b'"%s"' % (b"x" * 2**20)), "loop": Raw(b'{"$group":["loop","loop"]}')})
    pieces.add({f"{n + 1}": Raw(json.dumps({kind: [f"{n}"] * 40}).encode()) for n in range(6)})
    for name in ("6", "loop"):
        with pytest.raises(ValueError, match="expands past the limit"):
            pieces.body({"messages": {"$listed": [name]}})


def test_each_exchange_has_an_id_its_upstream_and_who_answered(ws):
    tape = Tape(ws)
    chat = tape.chat("Go.").turn("One.", answered_by=Answerer.REPLAY).say("More.")
    chat.turn("Two.", upstream="https://ann:hunter22@gateway.example/v1?key=hunter22")
    (run,) = read(tape.path)
    first, second = (each.stored.exchange for each in run.requests(run.turns))
    assert [turn.answered_by for turn in run.turns] == ["replay", "provider"]
    assert second.upstream == "https://gateway.example/v1" and run.id == first.id != second.id
    assert b"hunter22" not in Path(tape.path).read_bytes()


def test_a_recording_names_the_turn_that_it_was_forked_from(ws):
    tape = Tape(ws, "unused.jsonl")
    origin = ForkPoint("the-original", 6)
    tape.writer = RecordingWriter(str(ws), "a.py", Answerer.PROVIDER, ws / "f", forked_from=origin)
    tape.chat("Name this chat: Go.", "You write titles.", ()).turn("Going")
    tape.chat("Go.").turn("One.").say("More.").turn("Two.")
    title, fork = read(ws / "f")
    assert (fork.parent, fork.is_fork, fork.forked_at) == ("the-original", True, 6)
    assert title.parent == fork.id


@pytest.mark.parametrize("damage", [lambda line: line[:200] + b"\n", lambda line: b""])
@pytest.mark.parametrize("lost", [0, 3, 4, 16, 28])
def test_a_damaged_line_costs_only_its_turn_and_the_text_that_only_it_held(ws, damage, lost):
    lines = lines_of(conversation(ws, 30).path)
    lines[1 + lost] = damage(lines[1 + lost])
    (run,) = read(ws.write("run.jsonl", b"".join(lines)))
    assert (len(run.turns), len(run.calls), run.tokens.input) == (29, 29, 2900)
    assert run.is_partial and [problem.code for problem in run.problems] == ["bad-line"]
    after, last = run.requests([run.turns[lost], run.turns[-1]])
    for recorded, results in ((after, lost + 1), (last, 29)):
        blocks = recorded.request.blocks
        weighed = [int(block.text.split()[1]) for block in blocks if block.role == "tool"]
        assert weighed == [n for n in range(results) if n != lost - 1]
        assert recorded.missing and recorded.raw is None
        assert any(block.kind is BlockKind.GAP for block in blocks)


def test_a_deleted_line_shows_although_no_other_line_needs_it(ws):
    tape = Tape(ws)
    for n in range(3):
        tape.chat(f"Question {n}").turn("Yes.")
    header, first, _, last = lines_of(tape.path)
    runs = read(ws.write("run.jsonl", header + first + last))
    assert [run.is_partial for run in runs] == [True, True]
    assert "a turn is missing" in runs[0].problems[0].message


def test_other_kinds_of_damage(ws, cli):
    header, *lines = lines_of(conversation(ws, 4).path)
    file = ws.write("run.jsonl", b"".join([header[:30] + b"\n", *lines, lines[1]]))
    assert [len(run.turns) for run in read(file)] == [4]
    lines[1] = lines[1].replace(b'"$zlib":"', b'"$zlib":"AAAA')
    ws.write("run.jsonl", b"".join([header, *lines])[:-40])
    done = cli("runs", file, "--json")
    assert [run["turns"] for run in done.json] == [2]
    assert "run.jsonl:3" in done.err and "damaged" in done.err
    ws.write("run.jsonl", header.replace(b'recording":2', b'recording":3'))
    assert "newer than this shelfscope" in cli("runs", file).err


def test_a_file_that_another_tool_wrote_again_reads_the_same(ws):
    tape = conversation(ws, 10)
    records = [json.loads(line) | {"later_key": 1} for line in lines_of(tape.path)]
    records.insert(2, {"sources": []})
    file = ws.write("again.jsonl", "".join(json.dumps(record) + "\r\n" for record in records))
    (old,), (new,) = read(tape.path), read(file)
    assert not new.problems
    assert [each.raw for each in old.requests(old.turns)] == [
        each.raw for each in new.requests(new.turns)
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_each_released_format_opens_whole(cli, version):
    file = ROOT / f"tests/data/recording-v{version}.jsonl"
    run = cli("show", file, "--json").json
    assert (run["about"], run["tokens"]["input"]) == ("Weigh the clay, café.", 250)
    assert [turn["first_byte_ms"] for turn in run["turns"]] == [200, 200]
    assert run["turns"][0]["calls"][0]["outcome"] == "ok"
    assert json.loads(cli("show", f"{file}@1", "--raw").out)["system"] == "Be exact. " * 60


@pytest.mark.parametrize("lost", [None, 0, 3, 10])
def test_a_damaged_line_of_format_1_costs_only_its_turn(ws, lost):
    lines = lines_of(ROOT / "tests/data/recording-v1-long.jsonl")
    if lost is not None:
        del lines[1 + lost]
    (run,) = read(ws.write("run.jsonl", b"".join(lines)))
    assert len(run.turns) == len(run.calls) == (12 if lost is None else 11)
    assert run.is_partial == (lost is not None)
    assert "Pot 10 weighs" in run.requests(run.turns)[-1].request.blocks[-1].text


def test_a_message_is_parsed_once_however_many_requests_repeat_it(ws):
    tape = Tape(ws)
    chats = [tape.chat("Weigh it."), tape.chat("Glaze it.")]
    for n in range(50):
        for chat in chats:
            chat.turn("", WEIGH).results(f"{n} kg")
    previous = None
    for n in range(50):
        body = {"model": "m", "input": [{"role": "user", "content": f"Q{n}"}]}
        previous = tape.add(body | {"previous_response_id": previous}, reply("A"), "/responses").id
    with patch.object(content, "_listed_message", wraps=content._listed_message) as parsed:
        *_, chained = read(tape.path)
        assert parsed.call_count == 2 * 99 + 50
        assert len(chained.requests(chained.turns)[-1].request.blocks) == 99
        assert parsed.call_count <= 2 * 99 + 3 * 50


@given(st.lists(st.lists(st.integers(0, 2), max_size=30), max_size=8))
def test_reusing_earlier_work_gives_what_doing_it_all_gives(sequences):
    each, running = Incremental(), Incremental()
    for before, items in zip([[], *sequences], sequences, strict=False):
        items = before[: len(items)] + items
        equal = [old == new for old, new in zip(before, items, strict=False)]
        assert shared_length(before, items) == [*equal, False].index(False)
        assert each.each(items, lambda n, item: (n, item)) == list(enumerate(items))
        totals = running.running(items, lambda total, item: (*total, item), ())
        assert totals == [tuple(items[: n + 1]) for n in range(len(items))]


@pytest.mark.parametrize("fault", ["none", "unanswered", "orphan", "empty", "thinking"])
def test_checking_only_what_is_new_finds_what_checking_every_request_finds(ws, fault):
    tape, expected = Tape(ws), set()
    chat = tape.chat("Weigh it.")
    chat.body["thinking"] = {"type": "enabled"}
    for n in range(8):
        found = request_findings(parse_request(chat.body), chat.body, anthropic, is_accepted=True)
        expected |= {(finding.code, finding.subject) for finding in found}
        if n == 3:
            chat.turn("Done.").say("Again.")
            continue
        chat.turn("", WEIGH).results("2 kg")
        messages = chat.body["messages"]
        if n == 0 or (n == 4 and fault != "thinking"):
            messages[-2]["content"].insert(0, {"type": "thinking", "thinking": "Hm."})
        if n == 5 and fault == "unanswered":
            messages[4]["content"] = "No result."
        elif n == 5 and fault == "orphan":
            messages[-1]["content"][0]["tool_use_id"] = "other"
        elif n == 5 and fault == "empty":
            chat.say("")
    (run,) = read(tape.path)
    assert {(finding.code, finding.subject) for finding in run.problems} == expected
    assert bool(expected) == (fault not in ("none", "empty"))


def test_a_cut_last_line_is_reported_until_it_is_complete(ws, cli):
    tape = Tape(ws)
    tape.chat("Weigh it.").turn("", [("weigh", {})]).results("3 kg").turn("Done.")
    path = ws / "run.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole[:-40])
    done = cli("show", path)
    assert "run.jsonl:3" in done.out + done.err and "ends in the middle" in done.out + done.err

    reader = reader_for([str(path)], [])
    reader.follow(str(path), lambda more: None)
    assert [problem.code for problem in reader.runs()[0].problems] == ["bad-line"]
    path.write_bytes(whole)
    reader.follow(str(path), lambda more: None)
    (run,) = reader.runs()
    assert (len(run.turns), list(run.problems)) == (2, [])
