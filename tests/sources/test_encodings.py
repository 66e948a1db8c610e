import json

import pytest

from shelfscope.base.encoding import decode, to_text
from shelfscope.runs.record_lines import open_record, parse
from shelfscope.runs.traces.otlp import read_spans
from tests.helpers import codes, entry, tool

WORDS = "Serve the naïve café – “quoted” – for €5, and never promise a date."
SAVED_AS = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16-le with a mark": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf-16-be with a mark": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
REQUEST = {"model": "gpt-4o", "messages": [{"role": "system", "content": WORDS}]}
SKILL = f"---\nname: s\ndescription: {WORDS}\n---\nBody.\n"


@pytest.fixture(params=SAVED_AS)
def saved(request):
    return lambda text: SAVED_AS[request.param](text.replace("\n", "\r\n"))


def as_json(value, indent=None):
    return json.dumps(value, ensure_ascii=False, indent=indent) + "\n"


@pytest.mark.parametrize("text", ["café", "naïve – “quoted” €5", "Größe prüfen\n", "¿Qué? ½ ± §"])
def test_a_short_text_is_decoded(saved, text):
    assert decode(saved(text)) == text


@pytest.mark.parametrize("text", ["\x1b[31mé\x1b[0m\n", "+/v8 é", "Ã©", "a\0b", "整理", "\0" * 9])
def test_valid_utf8_is_read_as_utf8(text):
    assert decode(text.encode()) == text


def test_a_stray_byte_spoils_only_itself():
    assert to_text("café ".encode() + b"\xe9!") == "café \ufffd!"


@pytest.mark.parametrize("padding", range(4))
def test_utf16_that_is_still_being_written_keeps_its_whole_lines(ws, padding):
    record = {"a": "x" * padding + "😀 " * 200}
    file = ws.write("log.jsonl", (as_json(record) + '{"b"').encode("utf-16")[:-1])
    with open_record(str(file)) as opened:
        assert [parse(line) for line in opened] == [record, None]
    file.write_bytes((as_json(record) + '{"b": 1}').encode("utf-16"))
    with open_record(str(file)) as opened:
        assert [parse(line) for line in opened] == [record, {"b": 1}]


@pytest.mark.parametrize(
    ("name", "text"), [("log.jsonl", as_json(REQUEST) * 2), ("one.json", as_json(REQUEST, 2))]
)
def test_a_log_and_a_request_are_read(ws, cli, saved, name, text):
    assert WORDS in cli("show", f"{ws.write(name, saved(text))}@0", "--text").out


def test_a_manifest_and_the_configuration_are_read(ws, saved):
    ws.write("tools.json", saved(as_json([tool("t", WORDS)], 2)))
    ws.write("shelfscope.toml", saved('[catalog]\nheader = "Café"\n'))
    snapshot = ws.load()
    assert (entry(snapshot, "t").disclosure, codes(snapshot)) == (WORDS, [])


def test_a_prompt_file_is_traced(ws, cli, saved, monkeypatch):
    ws.write("RULES.TXT", saved(f"\n{WORDS}\n"))
    monkeypatch.chdir(ws)
    parts = cli("show", f"{ws.write('one.json', as_json(REQUEST))}@0", "--json").json["parts"]
    assert (parts[0]["source"].rpartition("/")[2], parts[0]["line"]) == ("RULES.TXT", 2)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 1), ("cp1252", 3)])
def test_a_skill_loads_and_is_reported_for_the_hosts_sake(ws, encoding, line):
    ws.write("s/SKILL.md", SKILL.encode(encoding))
    snapshot = ws.load()
    assert entry(snapshot, "s").disclosure == WORDS
    assert [(f.code, f.line) for f in snapshot.findings] == [("not-utf8", line)]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_fix_leaves_another_encoding_alone(ws, cli, encoding):
    data = "---\nname: s\ndescription: Café: wet\n---\n".encode(encoding)
    file = ws.write("s/SKILL.md", data)
    assert "not-utf8" in cli("check", ws, "--fix").out
    assert file.read_bytes() == data


def test_a_hosts_settings_in_utf16_are_not_predicted_to_load(ws, cli):
    ws.write(".claude/settings.json", "{}\r\n".encode("utf-16"))
    done = cli("context", ws, "--host", "claude-code")
    assert done.status == 1
    assert "not UTF-8" in done.out + done.err


def test_a_trace_is_read(saved):
    attributes = [{"key": "said", "value": {"stringValue": WORDS}}]
    export = {"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": attributes}]}]}]}
    for text, bad_lines in ((as_json(export, 2), []), (as_json(export) + "oops\n{", [2])):
        spans, bad = read_spans(saved(text))
        assert ([span.first("said") for span in spans], bad) == ([WORDS], bad_lines)


def test_servers_in_utf16_are_listed_and_reported(ws):
    ws.write(".mcp.json", as_json({"mcpServers": {"kiln": {"command": "x"}}}).encode("utf-16"))
    snapshot = ws.load()
    assert "not-utf8" in codes(snapshot)
    assert list(snapshot.plan.servers) == ["kiln"]
