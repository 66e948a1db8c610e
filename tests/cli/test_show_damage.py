"""`show` totals the intact turns of a damaged recording, and says that the run is partial."""

import base64
import json
import zlib

import pytest

from tests.helpers import ROOT, jsonl
from tests.runs.recorded import Tape


def thirty_turns(ws):
    tape = Tape(ws)
    chat = tape.chat("Weigh it.")
    for n in range(30):
        chat.turn(f"Step {n}.", [("weigh", {"pot": n})]).results(f"Pot {n} weighs 2 kg.")
    return ws / "run.jsonl"


def in_format_1(ws):
    """The stored sample, with the model named in each response, as providers name it."""
    text = (ROOT / "tests/data/recording-v1-long.jsonl").read_text()
    header, *records = map(json.loads, text.splitlines())
    for record in records:
        response = json.loads(zlib.decompress(base64.b64decode(record["response"])))
        named = json.dumps(response | {"model": "claude-sonnet-4-5"}).encode()
        record["response"] = base64.b64encode(zlib.compress(named)).decode()
    return ws.write("run.jsonl", jsonl(header, *records))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("lost", [0, 3])
@pytest.mark.parametrize("is_cut", [True, False])
def test_a_cut_or_deleted_line_costs_one_turn(ws, cli, version, lost, is_cut):
    file = thirty_turns(ws) if version == 2 else in_format_1(ws)
    intact = cli("show", file, "--json").json["turns"]
    del intact[lost]
    lines = file.read_bytes().splitlines(keepends=True)
    lines[1 + lost] = lines[1 + lost][:80] + b"\n" if is_cut else b""
    damaged = ws.write("damaged.jsonl", b"".join(lines))
    total = cli("show", damaged, "--json").json["total"]
    assert total["tokens"]["input"] == sum(turn["tokens"]["input"] for turn in intact) > 0
    assert total["cost"] == pytest.approx(sum(turn["cost"] for turn in intact))
    headline = cli("show", damaged).out.splitlines()[1]
    assert "partial" in headline and f"{len(intact)} turns" in headline
