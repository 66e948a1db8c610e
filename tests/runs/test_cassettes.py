"""VCR cassettes, as each recorder writes them."""

import base64
import gzip
import json
from argparse import Namespace

import brotli
import pytest
import yaml

from shelfscope.cli.replay_source import replay_source
from tests.runs.recorded import read

KEY = "k-7fQ2mZx91LpWv83RtY5n"
URL = "https://api.groq.com/openai/v1/chat/completions"
DATE = "Mon, 05 Jan 2026 10:00:00 GMT"
ASKED = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Is the café open?"}]}
ANSWER = {
    "choices": [{"message": {"role": "assistant", "content": "Sí."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 50, "completion_tokens": 5},
}
ANSWER_BYTES = json.dumps(ANSWER, ensure_ascii=False).encode()


def interaction(url=URL, asked=ASKED, body=ANSWER_BYTES, status=200, **headers):
    request = {"body": json.dumps(asked), "method": "POST", "uri": url}
    request["headers"] = {"authorization": [f"Bearer {KEY}"]}
    response = {"body": {"string": body}, "status": {"code": status, "message": "OK"}}
    response["headers"] = {"Date": [DATE], **headers}
    return {"request": request, "response": response}


def vcrpy(*interactions):
    return yaml.dump({"interactions": list(interactions), "version": 1}, allow_unicode=True)


def httpx_form():
    response = {"content": ANSWER_BYTES.decode(), "status_code": 200, "headers": {"date": [DATE]}}
    return vcrpy(interaction() | {"response": response})


def parsed_form():
    request = {"parsed_body": ASKED, "method": "POST", "uri": URL}
    response = {"parsed_body": ANSWER | {"created": 1767607200}, "status": {"code": 200}}
    return vcrpy({"request": request, "response": response})


def ruby(dump, body):
    request = {"method": "post", "uri": URL, "body": {"string": json.dumps(ASKED)}}
    response = {"status": {"code": 200}, "body": {"encoding": "ASCII-8BIT", **body}}
    return dump(
        {"http_interactions": [{"request": request, "response": response, "recorded_at": DATE}]}
    )


def with_python_tags():
    name = "? !!python/object/new:multidict._multidict.istr [Date]\n      :"
    text = vcrpy(interaction()).replace("Date:\n      -", f"{name} -")
    return text + "more: !!python/object/apply:os.mkdir [made]\n"


FORMS = {
    "binary": vcrpy(interaction()),
    "gzip": vcrpy(interaction(body=gzip.compress(ANSWER_BYTES))),
    "brotli": vcrpy(interaction(body=brotli.compress(ANSWER_BYTES), **{"Content-Encoding": "br"})),
    "already expanded": vcrpy(interaction(**{"Content-Encoding": ["gzip"]})),
    "json": json.dumps(
        {"version": 1, "interactions": [interaction(body=ANSWER_BYTES.decode())]}, indent=4
    ),
    "httpx": httpx_form(),
    "parsed": parsed_form(),
    "python tags": with_python_tags(),
    "ruby": "---\n" + ruby(yaml.dump, {"string": ANSWER_BYTES}).replace("!!binary", "!binary"),
    "ruby json": ruby(json.dumps, {"base64_string": base64.encodebytes(ANSWER_BYTES).decode()}),
}


def saved(tmp_path, content, name="kiln.yaml"):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_turn(tmp_path, monkeypatch, form, encoding):
    monkeypatch.chdir(tmp_path)
    (run,) = read(saved(tmp_path, FORMS[form].replace("\n", "\r\n").encode(encoding)))
    (turn,) = run.turns
    assert (run.id, run.started, list(run.problems)) == ("kiln", 1767607200, [])
    assert (turn.tokens[:2], turn.upstream) == ((50, 5), "https://api.groq.com/openai/v1")
    assert [event.text for event in run.events if event.text] == ["Is the café open?", "Sí."]
    assert not (tmp_path / "made").exists()


def test_a_compressed_cassette_with_hidden_addresses_is_read_by_its_bodies(tmp_path):
    embedding = interaction("**REDACTED**", {"model": "e", "input": "x"}, b'{"embedding": [1]}')
    both = [embedding, interaction("**REDACTED**")]
    lists = {f"{key}s": [each[key] for each in both] for key in ("request", "response")}
    (run,) = read(saved(tmp_path, gzip.compress(yaml.dump(lists).encode()), "kiln.yaml.gz"))
    assert (run.id, [turn.tokens.input for turn in run.turns]) == ("kiln", [50])


def test_a_finding_has_the_line_of_its_message(tmp_path, cli):
    orphan = {"role": "tool", "tool_call_id": "lost", "content": "Lit."}
    request = {"parsed_body": ASKED | {"messages": [*ASKED["messages"], orphan]}}
    refused = interaction(body=b'{"error": {"message": "No."}}', status=400)
    refused["request"] = request | {"method": "POST", "uri": URL}
    text = vcrpy(interaction(), refused)
    line = text[: text.index("content: Lit.")].count("\n") + 1
    assert f"kiln.yaml:{line}: error orphan-result" in cli("check", saved(tmp_path, text)).out


def test_no_credential_is_shown_or_exported(tmp_path, cli):
    secrets = [KEY, "q-81LpWv83RtY5n7fQ2mZx", "pw-93kTz81LpW", "refresh-55aQ"]
    url = URL.replace("//", f"//me:{secrets[2]}@") + f"?key={secrets[1]}"
    error = json.dumps({"error": {"message": f"Bad keys: {' '.join(secrets[:3])}"}})
    sign_in = interaction("https://oauth2.example/v1/renew", {"grant": secrets[3]})
    file = saved(tmp_path, vcrpy(sign_in, interaction(url, body=error, status=401)))
    export = tmp_path / "out.jsonl"
    cli("show", file, "--export", export, "--no-redact")
    shown = cli("show", file, "--json").out + export.read_text()
    assert shown.count("Bad keys") >= 2
    assert [secret for secret in secrets if secret in shown] == []


def test_an_export_keeps_an_embedding_as_it_was(tmp_path, cli):
    url = URL.replace("chat/completions", "embeddings")
    file = saved(tmp_path, vcrpy(interaction(url, {"model": "e", "input": "x"}), interaction()))
    cli("show", file, "--export", tmp_path / "out.jsonl")
    (run,) = read(tmp_path / "out.jsonl")
    paths = [other.exchange.path for other in run.contents.other_exchanges()]
    assert (len(run.turns), paths) == (1, ["/openai/v1/embeddings"])


def test_a_cassette_with_no_turn_says_so_only_if_it_is_named(tmp_path, cli):
    other = interaction("https://api.openai.com/v1/threads/t/messages", {"content": "x"})
    file = saved(tmp_path, vcrpy(other), "project/kiln.yaml")
    assert "asks a model for a turn" in cli("show", file).err
    assert cli("check", file).status == 0
    assert "kiln.yaml" not in cli("runs", file.parent).err


def test_a_model_behind_another_api_is_not_passed_over_in_silence(tmp_path, cli):
    file = saved(tmp_path, vcrpy(interaction("https://bedrock.example/model/m/converse")))
    assert "does not read the API at /converse" in cli("show", file).err


def test_an_empty_body_is_an_answer_that_was_not_recorded(tmp_path):
    (run,) = read(saved(tmp_path, vcrpy(interaction(body=""))))
    assert [event.text for event in run.events if event.text] == ["Is the café open?"]


def test_a_folder_gives_its_cassettes_and_no_other_yaml(tmp_path, cli):
    saved(tmp_path, FORMS["ruby"], "project/spec/fixtures/one.yml")
    saved(tmp_path, FORMS["json"], "project/tests/cassettes/two.json")
    saved(tmp_path, "interactions:\n- drug: [", "project/other.yaml")
    listed = cli("runs", tmp_path / "project", "--json")
    assert sorted(run["run"] for run in listed.json) == ["one", "two"]
    assert "other.yaml" not in listed.err


@pytest.mark.parametrize("form", ["binary", "parsed", "json", "ruby"])
def test_a_cassette_that_is_cut_short_is_never_read_in_silence(tmp_path, cli, form):
    text = FORMS[form]
    for length in range(90, text.rindex("200"), 37):
        done = cli("check", saved(tmp_path, text[:length]))
        assert "kiln.yaml:" in done.out and "reader-failed" not in done.out, text[:length]


def test_aliases_that_expand_without_end_are_refused(tmp_path, cli):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    file = saved(tmp_path, vcrpy(interaction()) + "a0: &a0 x\n" + levels)
    assert "alias-explosion" in cli("show", file).err


def test_the_real_cassettes_are_read_whole(data):
    files = sorted(data.glob("runs/cassettes/*.yaml"))
    runs = [run for file in files for run in read(file)]
    assert sum(len(run.turns) for run in runs) == 150
    assert not any(run.is_partial for run in runs)


def test_a_replay_answers_from_a_cassette(tmp_path):
    source = replay_source(Namespace(replay=str(saved(tmp_path, FORMS["gzip"]))))
    assert (len(source.required), source.damaged_line) == (1, None)
    assert [turn.stored.raw_response() for turn in source.turns] == [ANSWER_BYTES]


def test_a_text_that_only_newer_yaml_takes_for_a_number_stays_text(tmp_path):
    (run,) = read(saved(tmp_path, FORMS["parsed"].replace("Is the café open?", "12e3")))
    assert run.about == "12e3"


def test_anthropics_body_at_bedrock_is_a_turn(tmp_path):
    asked = {"anthropic_version": "bedrock-2023-05-31", "messages": ASKED["messages"]}
    answer = json.dumps({"content": [], "usage": {"input_tokens": 7}, "stop_reason": "end_turn"})
    url = "https://bedrock.example/model/anthropic.claude/invoke"
    (run,) = read(saved(tmp_path, vcrpy(interaction(url, asked, answer))))
    assert [turn.tokens.input for turn in run.turns] == [7]


def test_a_run_whose_first_response_has_no_time_starts_at_the_next(tmp_path):
    failed = interaction(body=b'{"error": "Busy."}', status=500, Date=[])
    (run,) = read(saved(tmp_path, vcrpy(failed, interaction())))
    assert (len(run.turns), run.started) == (2, 1767607200)


def test_a_call_has_no_duration_because_the_times_are_those_of_responses(ws):
    function = {"name": "hours", "arguments": "{}"}
    called = {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]}
    messages = [*ASKED["messages"], called, {"role": "tool", "tool_call_id": "c1", "content": "9"}]
    first = interaction(body=json.dumps({"choices": [{"message": called}]}))
    second = interaction(asked=ASKED | {"messages": messages}, Date=[DATE.replace(":00 ", ":09 ")])
    [run] = read(ws.write("hours.yaml", vcrpy(first, second)))
    assert [(call.answered, call.took_ms) for call in run.calls] == [(True, None)]
