from tests.helpers import SAMPLE

RUN = SAMPLE / "runs/triage.jsonl"


def test_nothing_is_absent_from_a_folder_with_no_catalog(ws, cli):
    ws.write("agent.py", "print()")
    text = cli("replay", RUN, ws).out
    assert "there is no Catalog here" in text and "absent" not in text
    assert {call["today"] for call in cli("replay", RUN, ws, "--json").json["calls"]} == {
        "no-catalog"
    }


def test_a_tool_is_absent_from_an_empty_catalog(ws, cli):
    ws.write("shelfscope.toml", "")
    text = cli("replay", RUN, ws).out
    assert "absent" in text and "no Catalog" not in text
