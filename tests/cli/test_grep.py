"""What `runs --grep` writes."""

import pytest

from tests.helpers import jsonl

RUN = "11111111-2222-3333-4444-555555555555"
FORK = "66666666-2222-3333-4444-555555555555"


def conversation(*texts, session=RUN):
    """A transcript of Claude Code with a turn for each text that the user typed."""
    lines = []
    for text in texts:
        reply = {"id": f"m-{text}", "content": [{"type": "text", "text": "Done."}]}
        lines += [
            {"type": "user", "message": {"content": text}},
            {"type": "assistant", "message": reply},
        ]
    shared = {"sessionId": session, "timestamp": "2026-01-05T10:00:00Z"}
    return jsonl(*(line | shared for line in lines))


def hits_by_run(done):
    return {row["run"]: row["hits"] for row in done.json}


def test_the_text_has_five_hits_of_a_run_and_json_has_all(ws, cli):
    ws.write(f"{RUN}.jsonl", conversation("Hello.", *(f"Kiln {n}" for n in range(1, 8))))
    done = cli("runs", ws, "--grep", "kiln")
    assert done.out.startswith(RUN)
    assert [line.split() for line in done.out.strip().splitlines()[1:]] == [
        *(["turn", str(n), "user", "Kiln", str(n)] for n in range(1, 6)),
        ["and", "2", "more", "hits,", "which", "--json", "lists"],
    ]
    assert "7 hits in 1 of 1 run." in done.err
    assert hits_by_run(cli("runs", ws, "--grep", "kiln", "--json")) == {
        RUN: [{"turn": n, "text": f"Kiln {n}"} for n in range(1, 8)]
    }


def test_a_sub_agent_is_searched_and_its_name_opens_it(ws, cli):
    ws.write(f"{RUN}.jsonl", conversation("Hello."))
    ws.write(f"{RUN}/subagents/agent-a.jsonl", conversation("Look.", "Kiln?"))
    heading, hit = cli("runs", ws, "--grep", "kiln").out.strip().splitlines()
    assert heading.endswith(f"(sub-agent of {RUN})")
    assert hit.split() == ["turn", "1", "user", "Kiln?"]
    assert len(cli("show", heading.split()[0], "--json").json["turns"]) == 2


def test_an_answer_that_a_fork_copied_is_a_hit_only_in_the_run_that_it_came_from(ws, cli):
    ws.write(f"{RUN}.jsonl", conversation("Kiln one."))
    ws.write(f"{FORK}.jsonl", conversation("Kiln one.", "Kiln two.", session=FORK))
    found = hits_by_run(cli("runs", ws, "--grep", "done", "--json"))
    assert found == {run: [{"turn": 0, "text": "Done."}] for run in (RUN, FORK)}


def test_no_hit_is_said_and_is_no_failure(ws, cli):
    ws.write(f"{RUN}.jsonl", conversation("Hello."))
    done = cli("runs", ws, "--grep", "kiln")
    assert (done.status, done.out, done.err) == (0, "", "No hit in 1 run.\n")


@pytest.mark.parametrize("typed", ["kiln", "wheel"])
def test_a_damaged_file_is_named_whether_or_not_it_has_the_text(ws, cli, typed):
    ws.write(f"{RUN}.jsonl", conversation("Hello.") + "{kiln\n")
    done = cli("runs", ws, "--grep", typed)
    assert f"{RUN}.jsonl" in done.err
    if typed == "kiln":
        assert done.status == 1
        assert "No hit in what could be read of 1 run." in done.err


def test_a_blank_text_is_refused(ws, cli):
    ws.write(f"{RUN}.jsonl", conversation("Hello."))
    done = cli("runs", ws, "--grep", " ")
    assert done.status != 0
    assert "give a text that is not blank" in done.err


def test_runs_with_one_id_get_names_that_tell_them_apart(ws, cli):
    for folder in ("monday", "friday"):
        messages = [{"role": "user", "content": f"Kiln on {folder}."}]
        ws.write(f"{folder}/log.jsonl", jsonl({"model": "m", "messages": messages}))
    runs = cli("runs", ws, "--grep", "kiln").out.strip().split("\n\n")
    assert {run.split()[0] for run in runs} == {"monday/log", "friday/log"}
