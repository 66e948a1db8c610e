import base64
import json
import zlib

import pytest

from tests.helpers import jsonl

CALL = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls"}}


@pytest.mark.parametrize(("host", "today"), [("claude-code", "own"), ("", "absent")])
def test_a_built_in_tool_is_the_hosts_own_in_a_recording_too(ws, cli, sample, host, today):
    request = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "List."}]}
    response = {"type": "message", "role": "assistant", "content": [CALL]}
    packed = base64.b64encode(zlib.compress(json.dumps(response).encode())).decode()
    header = {"shelfscope_recording": 1, "id": "r", "time_ms": 1, "answered_by": "provider"}
    exchange = {"time_ms": 2, "path": "/v1/messages", "host": host, "status": 200}
    exchange |= {"request": 0, "first_piece": 0, "pieces": [json.dumps(request)]}
    file = ws.write("recorded.jsonl", jsonl(header, exchange | {"response": packed}))
    calls = cli("replay", file, sample, "--json").json["calls"]
    assert [(call["name"], call["today"]) for call in calls] == [("Bash", today)]
