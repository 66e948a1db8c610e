import json
from uuid import UUID

import pytest

from shelfscope import IdemKey
from shelfscope.calls.syntax import parse_line, skeleton
from tests.helpers import RUN, SAMPLE

ARGS = {"to": "a@example.org", "subject": "hi"}
LINE = f"mail_send {json.dumps(ARGS)}"


@pytest.fixture
def call(cli):
    return lambda line, *flags, path=SAMPLE: (
        cli("call", line, path, "--run", RUN, "--json", *flags).json
    )


@pytest.mark.parametrize(
    "line",
    [
        LINE,
        f"  mail_send{json.dumps(ARGS, indent=2)}\n",
        "call " + json.dumps({"name": "mail_send", "args": ARGS}),
        json.dumps({"type": "tool_use", "id": "toolu_1", "name": "mail_send", "input": ARGS}),
        json.dumps(
            {
                "id": "c",
                "type": "function",
                "function": {"name": "mail_send", "arguments": json.dumps(ARGS)},
            }
        ),
        json.dumps(
            {
                "type": "function_call",
                "call_id": "c",
                "name": "mail_send",
                "arguments": json.dumps(ARGS),
            }
        ),
    ],
)
def test_every_form_of_a_line_has_the_same_key_and_is_a_dry_run(call, line):
    result = call(line)
    assert result["key"] == str(
        IdemKey.derive(UUID(RUN), 0, b'mail_send{"subject":"hi","to":"a@example.org"}')
    )
    assert (result["outcome"], "dry run" in result["answer"]) == ("granted", True)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('mail_send {"to": }', "column 18"),
        ('mail_send {\n"to" 1}', "line 2, column 6"),
        ("mail_send [1]", "column 11"),
        ('status {"a": 1, "a": 2}', "twice"),
        ('status {"a": NaN}', "NaN"),
        ('status {"a": 1e999}', "infinity"),
        ('status {"a": "\\ud800"}', "surrogate"),
        *(
            pytest.param('status {"a":' + "[" * n + "]" * n + "}", "nests", id=f"{n} deep")
            for n in (126, 5000, 50_000)
        ),
        ("", "empty"),
        ("{}", "names no tool"),
        ("mail_send", "required"),
        ("nope", "no tool"),
        ("caf\udce9", "no tool"),
    ],
)
def test_a_wrong_line_is_refused_and_uses_up_a_position(call, cli, line, says):
    result = call(line)
    assert (result["outcome"], result["key"], says in result["error"]["subject"]) == (
        "refused",
        None,
        True,
    )
    assert call("status")["seq"] == 1
    assert [c["key"] is None for c in cli("replay", RUN, SAMPLE, "--json").json["calls"]] == [
        True,
        False,
    ]


def test_duplicates_repeats_and_divergence(call):
    first, repeat, duplicate, other = (
        call(LINE),
        call(LINE),
        call(LINE, "--seq", 0),
        call("status", "--seq", 0),
    )
    assert (repeat["outcome"], repeat["seq"], repeat["repeats"]) == ("granted", 1, 0)
    assert (duplicate["outcome"], duplicate["key"], duplicate["answer"]) == (
        "duplicate",
        first["key"],
        first["answer"],
    )
    assert (other["outcome"], other["diverges"], first["diverges"]) == ("granted", True, False)
    assert call("status")["seq"] == 2
    assert call("status", "--seq", 2**64 - 1)["outcome"] == "granted"
    assert call("status")["outcome"] == "refused"


def test_a_duplicate_gets_the_first_answer_even_if_it_failed_and_would_now_work(call, sample):
    line = 'read {"path": "deploy/later.md"}'
    first = call(line, path=sample)
    sample.write("skills/deploy/later.md", "Here now")
    again = call(line, "--seq", 0, path=sample)
    assert (again["outcome"], again["error"]) == ("duplicate", first["error"])
    assert call(line, path=sample)["answer"] == {
        "path": "deploy/later.md",
        "text": "Here now",
        "bytes": 8,
    }


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("triage", "# Triaging"),
        ("writing-style", "active voice"),
        ("mode:work", "task"),
        ("dev", "SKILL.md"),
        ("release-notes/reference/versioning.md", "Choosing"),
        *[
            (path, "E_INVALID_ARGS")
            for path in (
                "",
                "/etc/passwd",
                "triage/",
                "triage/./SKILL.md",
                "triage/../deploy/SKILL.md",
                "legacy-billing",
                "writing-style/SKILL.md",
                "mode:chat",
                "release-notes/reference",
                "triage/\0",
            )
        ],
        ("triage/out", "E_GATE_DENIED"),
        ("triage/up/deploy/SKILL.md", "E_GATE_DENIED"),
    ],
)
def test_read_opens_only_what_is_admitted_and_inside_its_package(call, sample, path, expected):
    (sample / "skills/triage/out").symlink_to(sample / "shelfscope.toml")
    (sample / "skills/triage/up").symlink_to("..")
    result = call("read " + json.dumps({"path": path}), path=sample)
    assert expected in (result["error"]["code"] if "error" in result else result["answer"]["text"])


@pytest.mark.parametrize(("line", "lines_a_page"), [("short\n", 512), ("é" * 500 + "\n", 65)])
def test_read_pages_by_lines_and_by_bytes(call, ws, line, lines_a_page):
    ws.skill("s")
    ws.write("s/long.txt", line * 600)
    page = call('read {"path": "s/long.txt", "limit": 9999}', path=ws)["answer"]
    assert (page["text"], page["next_offset"], page["total_lines"]) == (
        line * lines_a_page,
        lines_a_page,
        600,
    )
    last = call('read {"path": "s/long.txt", "offset": 598}', path=ws)["answer"]
    assert (last["text"], "next_offset" in last) == (line * 2, False)


def test_a_skeleton_has_a_blank_for_each_required_argument(sample):
    catalog = sample.load().catalog
    assert parse_line(skeleton(catalog.tool("issue_create"))).args == {
        "title": "",
        "priority": "p0",
    }
