"""What a record says twice, or only seems to say, is counted as it happened."""

import os

import pytest

from shelfscope.hosts.codex.rollout import Rollout
from tests.helpers import RUN, jsonl, tool
from tests.runs.test_show import FORK, result, said, turn


def rollout(*lines, **meta):
    kinds = [("session_meta", {"id": RUN, **meta}), *lines]
    return jsonl(*({"type": kind, "payload": payload} for kind, payload in kinds))


def counted(total, last):
    usage = {
        "total_token_usage": {"input_tokens": total},
        "last_token_usage": {"input_tokens": last},
    }
    return "event_msg", {"type": "token_count", "info": usage}


def script(command, status, output):
    call = {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": command}
    ran = {"type": "CommandExecution", "id": "e", "command": [command], "status": status}
    return [
        ("response_item", call),
        ("event_msg", {"type": "item_completed", "item": ran}),
        ("response_item", {"type": "custom_tool_call_output", "call_id": "c", "output": output}),
    ]


def uses(cli, ws):
    return {row["name"]: row["calls"] for row in cli("runs", ws, "--usage", "--json").json}


def test_a_codex_fork_does_not_count_its_parents_last_request(ws, cli):
    answer = "response_item", {"type": "message", "role": "assistant", "content": "Fine."}
    ws.write("a.jsonl", rollout(counted(90, 40), answer, counted(97, 7), forked_from_id=FORK))
    (run,) = cli("runs", ws, "--json").json
    assert (run["turns"], run["tokens"]["input"]) == (1, 7)


def test_a_skill_that_a_script_reads_is_used_once(ws, cli):
    ws.skill("fire")
    ws.write("a.jsonl", rollout(*script("cat fire/SKILL.md", "completed", "Script completed")))
    assert uses(cli, ws)["fire"] == 1


def test_a_command_that_was_refused_inside_a_script_did_not_fail(ws, cli):
    ws.write("a.jsonl", rollout(*script("ls", "failed", 'Script failed\nRejected("no")')))
    (first,) = cli("show", RUN, ws, "--json").json["turns"]
    assert [call["outcome"] for call in first["calls"]] == ["refused", "refused"]


def test_a_codex_sub_agent_has_its_task_as_its_title(ws, cli):
    task = {"type": "agent_message", "recipient": "/root/kiln", "content": "NEW_TASK"}
    ws.write("a.jsonl", rollout(("response_item", task)))
    assert [run["about"] for run in cli("runs", ws, "--json").json] == ["task /root/kiln"]


@pytest.mark.parametrize("mark", [{}, {"requestSessionId": RUN}])
def test_a_command_that_a_fork_copied_was_typed_once(ws, cli, mark):
    ws.skill("fire")
    typed, answer = said(1, "<command-name>/fire</command-name>"), turn(2)
    os.utime(ws.write(f"{RUN}.jsonl", jsonl(typed, answer)), (1, 1))
    own = {"sessionId": FORK}
    ws.write(f"{FORK}.jsonl", jsonl(typed | own, answer | own | mark, turn(3, **own)))
    assert uses(cli, ws)["fire"] == 1


def test_a_file_that_a_rule_denies_is_refused(ws, cli):
    denied = "<tool_use_error>File is in a directory that is denied by your settings."
    ws.write("a.jsonl", jsonl(turn(1, calls=[("a", "Read", {})]), result(2, "a", denied, True)))
    assert cli("show", RUN, ws, "--json").json["turns"][0]["calls"][0]["outcome"] == "refused"


@pytest.mark.parametrize(
    ("args", "skill"),
    [
        ({"cmd": "cd .agents/skills/fire/ && cat SKILL.md"}, "fire"),
        ({"cmd": "cat ./SKILL.md", "workdir": "/w/skills/fire"}, "fire"),
        ({"cmd": "cd /w; ls a/SKILL.md; sed -n 1,9p fire/SKILL.md | head"}, "fire"),
        ({"cmd": "ls fire/SKILL.md"}, None),
        ({"cmd": "git add fire/SKILL.md"}, None),
        ({"cmd": "cat SKILL.md"}, None),
    ],
)
def test_a_shell_uses_a_skill_only_by_reading_it(args, skill):
    assert Rollout.targets.target("exec_command", args) == skill


@pytest.mark.parametrize("name", ["mcp__my-kiln__fire", "mcp_my-kiln_fire", "my-kiln_fire"])
def test_a_servers_tool_is_replayed_in_each_hosts_spelling(ws, cli, name):
    ws.write("kiln.json", [tool("fire")])
    ws.config('[[manifest]]\npath = "kiln.json"\nlabel = "my-kiln"')
    ws.write("a.jsonl", jsonl(turn(1, calls=[("a", name, {})])))
    (call,) = cli("replay", RUN, ws, "--json").json["calls"]
    assert call["today"] == "fits"


def test_a_codex_forks_copied_calls_are_its_parents(ws, cli):
    def line(second, kind, **payload):
        return {"timestamp": f"2026-01-05T11:00:{second:02}Z", "type": kind, "payload": payload}

    def call(second, name):
        return line(second, "response_item", type="function_call", call_id=name, name="fire")

    headers = line(0, "session_meta", id="b", forked_from_id="a"), line(0, "session_meta", id="a")
    file = ws.write("fork.jsonl", jsonl(*headers, call(0, "copied"), call(9, "own")))
    assert cli("runs", file, "--json").json[0]["calls"] == 1
    assert "[fork of a]" in cli("runs", file).out
