"""What a log of requests says of their times and addresses."""

import json

import pytest

from tests.helpers import jsonl
from tests.runs.recorded import read

BODY = {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "Un café à 2 €?"}]}
ANSWER = {"content": [{"type": "text", "text": "Voilà."}], "stop_reason": "end_turn"}


def pair(path="/v1/messages", **response):
    url = f"https://me:secret@gateway.example/anthropic{path}?beta=true"
    return {
        "request": {"timestamp": 1767607200.5, "url": url, "body": BODY},
        "response": {"timestamp": 1767607202, "status_code": 200, **response},
        "logged_at": "2026-01-05T10:00:07.000Z",
    }


@pytest.mark.parametrize(
    ("response", "times"),
    [({"body": ANSWER}, (None, 1500)), ({"body_raw": "data: {}\n\n"}, (1500, 6500))],
)
def test_a_pair_has_its_times_and_its_address(ws, response, times):
    counting = pair("/v1/messages/count_tokens", body={"input_tokens": 9})
    (run,) = read(ws.write("log.jsonl", jsonl(counting, pair(**response))))
    (turn,) = run.turns
    assert (run.started, (turn.first_byte_ms, turn.duration_ms)) == (1767607200.5, times)
    assert turn.upstream == "https://gateway.example/anthropic"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
def test_a_log_reads_alike_in_every_encoding(tmp_path, encoding):
    file = tmp_path / "log.jsonl"
    file.write_bytes((json.dumps(pair(body=ANSWER), ensure_ascii=False) + "\r\n").encode(encoding))
    (run,) = read(file)
    assert [event.text for event in run.events if event.text] == ["Un café à 2 €?", "Voilà."]
