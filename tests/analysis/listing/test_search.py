"""Searching all runs for a text, in every kind of record."""

import contextlib
import gc
import gzip
import json
import multiprocessing
import sqlite3
import weakref
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.analysis.listing import byte_filter, search
from shelfscope.analysis.listing.byte_filter import may_hold
from shelfscope.analysis.listing.search import search_runs
from shelfscope.analysis.runs.locations import open_library
from shelfscope.calls.store import Store
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.library import Scope
from tests.helpers import jsonl
from tests.runs import test_cassettes as cassettes
from tests.runs import test_traces as traces
from tests.runs.recorded import Tape

DATA = Path(__file__).parents[2] / "data"
HOSTS = ["claude-code", "codex", "gemini-cli", "opencode"]
TOKEN = "ghp_" + "Zq81mKd03LwXv7Rt52NcYb96HsEj40UaPf3G"


def listed(*files):
    library = open_library()
    return library, library.listing(Scope(files=[str(file) for file in files]))


def hits(file, text):
    found = list(search_runs(*listed(file), text))
    assert not any(each.problem for each in found)
    return [hit for each in found for hit in each.hits]


def places(file, text):
    return [(hit.turn, hit.kind) for hit in hits(file, text)]


def transcript(folder, result, name="s1", args=None, **dumps):
    """A run of Claude Code with one call, which gives `result`."""
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": args or {}}
    messages = [
        ("user", {"content": "Go."}),
        ("assistant", {"id": f"m-{name}", "content": [call]}),
        ("user", {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": result}]}),
    ]
    lines = [{"type": kind, "sessionId": name, "message": body} for kind, body in messages]
    file = folder / f"{name}.jsonl"
    file.write_text("".join(json.dumps(line, **dumps) + "\n" for line in lines))
    return file


@pytest.fixture
def record(host, tmp_path):
    if host != "opencode":
        return DATA / f"runs/{host}.jsonl"
    with contextlib.closing(sqlite3.connect(tmp_path / "opencode.db")) as db:
        db.executescript((DATA / "runs/opencode.sql").read_text())
    return tmp_path / "opencode.db"


@pytest.mark.parametrize("host", HOSTS)
def test_each_hosts_messages_calls_and_results_are_found_at_their_turns(record):
    assert places(record, "FIRE THE BOWLS") == [(0, "user")]
    assert places(record, "glaze comes") == [(0, "reasoning")]
    assert places(record, "mix-glaze") == [(0, "call")]
    assert [(hit.turn, hit.call, hit.text) for hit in hits(record, "stir w")] == [
        (0, 0, "Stir well.")
    ]
    assert [turn for turn, _ in places(record, "did not start")] == [1]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("text", ["You run a pottery", "aaaaaaaa", "tokens", "type", "2026-01"])
def test_the_system_prompt_and_bookkeeping_are_no_hits(record, text):
    assert hits(record, text) == []


def test_history_that_requests_repeat_is_one_hit_at_its_own_turn(tmp_path):
    tape = Tape(tmp_path)
    chat = tape.chat("Hello.").turn("Yes?").say("Weigh the mug.")
    chat.turn(calls=[("weigh", {"what": "mug"})]).results("The mug is light.").turn("Done.")
    chat.say("Thanks.").turn("Bye, mug.")
    assert places(tape.path, "mug") == [(1, "user"), (1, "call"), (1, "result"), (3, "assistant")]
    assert places(tape.path, "weigh") == [(1, "user"), (1, "call")]
    assert hits(tape.path, "potter") == []


def test_a_text_is_found_across_the_fragments_of_a_stream(tmp_path):
    tape = Tape(tmp_path)
    chunks = [{"choices": [{"index": 0, "delta": {"content": c}}]} for c in ("Cel", "ad", "on")]
    stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    exchange = Exchange(path="/v1/chat/completions", status=200, content_type="text/event-stream")
    tape.writer.add(exchange, json.dumps(cassettes.ASKED).encode(), stream.encode())
    assert places(tape.path, "celadon") == [(0, "assistant")]


def test_a_cassette_is_searched_inside_its_compressed_response(tmp_path):
    body = gzip.compress(cassettes.ANSWER_BYTES)
    file = tmp_path / "a.yaml"
    file.write_text(
        cassettes.vcrpy(cassettes.interaction(body=body, **{"content-encoding": ["gzip"]}))
    )
    assert places(file, "SÍ") == [(0, "assistant")]
    assert places(file, "CAFÉ") == [(0, "user")]


def test_a_log_and_a_trace_are_searched(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text(jsonl(*({"model": "m", "messages": sent} for sent, _ in traces.TURNS)))
    trace = tmp_path / "trace.jsonl"
    spans = [traces.span(f"s{n}", n + 1, traces.genai(*t)) for n, t in enumerate(traces.TURNS)]
    trace.write_text(jsonl(*spans))
    for file in (log, trace):
        assert places(file, "fire it") == [(0, "user")]
        assert places(file, "lit.") == [(0, "result")]
        assert hits(file, "be brief") == []


def test_the_store_is_searched(store_path):
    store_path.parent.mkdir()
    store_path.write_bytes((DATA / "store-v2.sqlite3").read_bytes())
    with contextlib.closing(Store()) as store:
        library = open_library(store)
        runs = library.listing(Scope(with_store=True))
        run = next(run for run in runs if run.calls)
        name = library.open(run).calls[0].name
        (found,) = search_runs(library, [run], name.upper())
    assert (found.hits[0].call, found.hits[0].text.split()[0]) == (0, name)


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ('say "no"', 'SAY "NO"'),
        ("C:\\new\\table", "c:\\new"),
        ("one\ntwo", "one\ntwo"),
        ("a great\nDane", "a great dane"),
        ("a great \r\n\tDane", "great dane"),
        ("a great\xa0Dane", "great dane"),
        ("a great Dane", "great  dane"),
        ("моя печь", "моя\xa0печь"),
        ("Café", "CAFÉ"),
        ("ПЕЧЬ", "печь"),
        ("Straße", "STRASSE"),
        ("a 🏺 pot", "🏺"),
        ("a.*b", ".*"),
    ],
)
def test_escapes_and_case_do_not_hide_a_text(tmp_path, written, typed, ensure_ascii):
    nested = json.dumps({"note": written})
    for result in (written, nested, [{"type": "text", "text": written}]):
        file = transcript(tmp_path, result, args={"a": [written]}, ensure_ascii=ensure_ascii)
        assert places(file, typed) == [(0, "call"), (0, "result")]


def test_a_space_matches_only_white_space_and_the_hit_has_both_lines(tmp_path):
    file = transcript(tmp_path, "first\nShe is a\nGreat Dane\nlast")
    assert [hit.text for hit in hits(file, "a great")] == ["She is a Great Dane"]
    assert [len(hits(file, text)) for text in ("gre at", " reat", " great ", "dan ")] == [
        0,
        0,
        1,
        0,
    ]


def test_an_escaped_slash_and_a_file_in_utf16_are_read(tmp_path):
    file = transcript(tmp_path, "see src/kiln.py")
    file.write_text(file.read_text().replace("/", "\\/"))
    assert len(hits(file, "src/kiln")) == 1
    file.write_text(file.read_text(), encoding="utf-16")
    assert len(hits(file, "src/kiln")) == 1


def test_a_results_own_data_is_searched_but_not_its_media(tmp_path):
    image = {"type": "image", "source": {"data": "kiln0000"}}
    assert hits(transcript(tmp_path, [image]), "kiln") == []
    assert (
        len(hits(transcript(tmp_path, [{"type": "note", "text": "x", "by": "Kiln"}]), "kiln")) == 1
    )


def test_the_context_is_the_line_of_the_match_and_is_safe_to_print(tmp_path):
    (hit,) = hits(transcript(tmp_path, "first\nthe \x1b[31mkiln\tis hot\nlast"), "kiln")
    assert hit.text == "the \\x1b[31mkiln is hot"
    (hit,) = hits(transcript(tmp_path, "ß" * 500 + " kiln " + "z" * 500), "kiln")
    assert hit.text.startswith("…" + "ß" * 29 + " kiln z")
    assert (len(hit.text) <= 160, hit.text[-1]) == (True, "…")


@pytest.mark.parametrize("typed", ["kiln", TOKEN[20:30]])
def test_a_secret_is_hidden_even_if_the_context_has_only_its_end(tmp_path, typed):
    (hit,) = hits(transcript(tmp_path, f"{'so ' * 50}{TOKEN} for the kiln {'on ' * 90}"), typed)
    assert "for the kiln" in hit.text
    assert TOKEN[-8:] not in hit.text


def test_a_line_inside_a_private_key_is_hidden(tmp_path):
    lines = [f"{TOKEN[4:]}{n:02d}{TOKEN[4:30]}" for n in range(40)]
    key = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"])
    (hit,) = hits(transcript(tmp_path, key), lines[30][30:44])
    assert TOKEN[4:12] not in hit.text


def test_a_run_without_turns_has_hits_without_a_turn(tmp_path):
    file = tmp_path / "s.jsonl"
    file.write_text(jsonl({"type": "user", "sessionId": "s", "message": {"content": "Kiln?"}}))
    assert places(file, "kiln") == [(None, "user")]


def test_a_last_message_that_was_never_answered_has_the_last_turn(tmp_path):
    file = transcript(tmp_path, "ok")
    file.write_text(file.read_text() + jsonl({"type": "user", "message": {"content": "Kiln?"}}))
    assert places(file, "kiln") == [(0, "user")]


def test_a_file_that_is_gone_or_damaged_is_reported(tmp_path):
    files = [transcript(tmp_path, "kiln", name) for name in ("gone", "damaged", "whole")]
    library, runs = listed(*files)
    files[0].unlink()
    files[1].write_text(files[1].read_text() + "{kiln\n")
    found = {each.run.id: each for each in search_runs(library, runs, "kiln")}
    outcomes = {name: (len(each.hits), bool(each.problem)) for name, each in found.items()}
    assert outcomes == {"gone": (0, True), "damaged": (1, True), "whole": (1, False)}


def test_runs_come_in_the_order_given_and_each_is_read_only_when_it_is_due(tmp_path):
    library, runs = listed(*(transcript(tmp_path, "kiln", name) for name in "abc"))
    runs.sort(key=lambda run: run.id)
    found = search_runs(library, runs, "kiln")
    assert next(found).run.id == "a"
    transcript(tmp_path, "wheel", "b")
    assert [each.run.id for each in found] == ["c"]


def test_a_search_can_be_cancelled_while_it_finds_nothing(tmp_path):
    def cancel():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        next(search_runs(*listed(transcript(tmp_path, "kiln")), "wheel", cancel))


def test_no_run_stays_in_memory_after_it_was_searched(tmp_path, monkeypatch):
    searched = []
    monkeypatch.setattr(search, "hits_in", lambda run, *_: searched.append(weakref.ref(run)) or [])
    library, runs = listed(transcript(tmp_path, "kiln"))
    list(search_runs(library, runs, "kiln"))
    gc.collect()
    assert [reference() for reference in searched] == [None]


def test_a_file_that_lacks_a_word_is_ruled_out(tmp_path):
    for ensure_ascii in (True, False):
        file = str(transcript(tmp_path, "the kiln → печь \x1b", ensure_ascii=ensure_ascii))
        ruled_out = [
            text for text in ("kiln", "kiln the", "ПЕЧЬ", "чепь") if not may_hold(file, text)
        ]
        assert ruled_out == ["kiln the", "чепь"]


def test_words_are_found_in_any_chunk_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(byte_filter, "_CHUNK_BYTES", 7)
    assert may_hold(str(transcript(tmp_path, "porcelain")), "bash, porcelain")


def test_a_call_is_found_by_the_name_that_its_reader_gave_it(tmp_path):
    item = {"type": "CommandExecution", "id": "c1", "command": ["ls"]}
    file = tmp_path / "rollout.jsonl"
    file.write_text(
        jsonl({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
    )
    assert [hit.text for hit in hits(file, "exec_command")] == ['exec_command {"cmd": "ls"}']


def test_a_thought_is_found_across_its_subject_and_its_description(tmp_path):
    thought = {"subject": "Plan", "description": "Wedge it."}
    file = tmp_path / "chat.jsonl"
    header = {"sessionId": "s", "projectHash": "p"}
    file.write_text(jsonl(header, {"id": "m", "type": "gemini", "thoughts": [thought]}))
    assert places(file, "plan wedge") == [(0, "reasoning")]


LETTERS = 'asSkKu04 -"\\/\néÉßẞ\u017f\u212aİﬁςΣ\U00010400\U00010428\ufeff'


@st.composite
def spelled(draw, text):
    """A string of JSON, in which any character may be an escape."""
    pieces = []
    for character in text:
        units = character.encode("utf-16-be").hex(" ", 2).split()
        ways = [
            json.dumps(character, ensure_ascii=False)[1:-1],
            "".join(f"\\u{unit}" for unit in units),
            "".join(f"\\u{unit.upper()}" for unit in units),
        ]
        pieces.append(draw(st.sampled_from(ways)))
    return '"' + "".join(pieces) + '"'


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.text(LETTERS, min_size=1, max_size=6), st.data())
def test_the_bytes_never_rule_out_a_text_that_the_file_holds(tmp_path_factory, text, data):
    written = data.draw(spelled(text))
    if data.draw(st.booleans()):
        written = data.draw(spelled(written))
    file = tmp_path_factory.getbasetemp() / "spelled.jsonl"
    encodings = ["utf-8", "utf-8", "utf-16", *(["cp1252"] if max(written) <= "ÿ" else [])]
    file.write_text(f'{{"text": {written}}}\n', encoding=data.draw(st.sampled_from(encodings)))
    folded = text.casefold()
    start = data.draw(st.integers(0, len(folded) - 1))
    assert may_hold(str(file), folded[start : data.draw(st.integers(start + 1, len(folded)))])


def test_many_files_are_searched_in_processes_with_the_same_results(tmp_path, monkeypatch):
    files = [transcript(tmp_path, "kiln" if n % 3 else "wheel", f"s{n}") for n in range(12)]
    library, runs = listed(*files)
    files[0].unlink()
    alone = list(search_runs(library, runs, "kiln"))
    monkeypatch.setattr(search, "_MIN_JOBS_FOR_PROCESSES", 2)
    library.processes = 2
    assert list(search_runs(library, runs, "kiln")) == alone
    assert len(alone) == 9
    before = multiprocessing.active_children()
    found = search_runs(library, runs, "kiln")
    next(found)
    assert multiprocessing.active_children() != before
    found.close()
    assert multiprocessing.active_children() == before


def test_a_secret_is_hidden_when_its_name_is_on_the_line_before(tmp_path):
    value = TOKEN[4:]
    (hit,) = hits(transcript(tmp_path, f"- name: API_KEY\n  value: {value}\n"), value[3:12])
    assert hit.text.startswith("value: ")
    assert value[-8:] not in hit.text


def test_only_the_first_hits_get_a_line_if_that_is_asked(tmp_path):
    file = transcript(tmp_path, "kiln", args={"what": "kiln"})
    (found,) = search_runs(*listed(file), "kiln", most_lines=1)
    assert [hit.text for hit in found.hits] == ['Bash {"what": "kiln"}', ""]


def test_each_run_of_one_file_has_its_own_hits(tmp_path):
    tape = Tape(tmp_path)
    tape.chat("Light the kiln.").turn("Lit.")
    tape.chat("Wedge the clay.").turn("Wedged.")
    tape.chat("Empty the kiln.").turn("Empty.")
    assert {hit.text for hit in hits(tape.path, "kiln")} == {"Light the kiln.", "Empty the kiln."}
