"""The message by which failed calls are grouped."""

import json

import pytest

from shelfscope.runs.failure_messages import failure_message, without_names

TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line 3, in f\n    g()\n{}'


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ("No such file: /a/b.py", r"No such file: C:\work\c.txt", "No such file: PATH"),
        ("Cannot open notes.md.", "Cannot open kiln.py.", "Cannot open PATH."),
        ("Cannot open '/My Files/a'", "Cannot open '/b'", "Cannot open 'PATH'"),
        ("Order A-17 is over $1,200.50", "Order B-9 is over $80", "Order N is over N"),
        ("No user ada@example.org", "No user li@example.com", "No user N"),
        ("Timed out at 10:31:07", "Timed out at 9:02:44", "Timed out at N"),
        ("GET https://a.example/1 failed", "GET http://b.example:80/x failed", "GET PATH failed"),
        ("Exit code 1\nmake: no rule", "Exit code 2\nmake: no rule", "make: no rule"),
        ("Order 404 not found", "Order 7 not found", "Order N not found"),
        ("找不到订单12", "找不到订单345", "找不到订单N"),
        ("Exit code 1", "Exit code 127", "Exit code N"),
        (
            "<tool_use_error>Not found.\nString: one</tool_use_error>",
            "<tool_use_error>Not found.\nString: other</tool_use_error>",
            "Not found.",
        ),
        (
            TRACEBACK.format("a.py", "ValueError: 3 is too hot"),
            TRACEBACK.format("b.py", "ValueError: 900 is too hot"),
            "ValueError: N is too hot",
        ),
        ('{"error": "no order 1"}', '{"error": "no order 22"}', '{"error": "no order N"}'),
        ("No order #12", "No order 550e8400-e29b-41d4-a716-446655440000", "No order N"),
        ("Cannot read /" + "a" * 500, "Cannot read /b", "Cannot read PATH"),
    ],
)
def test_what_varies_is_left_out(one, other, message):
    assert (failure_message(one), failure_message(other)) == (message, message)


def test_different_causes_stay_apart():
    texts = [
        "Exit code 1\nls: /a: Permission denied",
        "Exit code 1\nls: /a: No such file or directory",
        TRACEBACK.format("a.py", "KeyError: 'glaze'"),
        TRACEBACK.format("a.py", "OSError: the disk is full"),
        "窑炉太热了3次" * 100,
        "找不到订单3号" * 100,
        "找不到订单12",
        "余额不足12",
        "HTTP 404",
        "HTTP 500",
        '{"status": 401}',
        '{"status": 429}',
    ]
    assert len(set(map(failure_message, texts))) == len(texts)


@pytest.mark.parametrize("start", [0, 370, 395])
def test_no_part_of_a_secret_is_kept(start):
    assert "ghp_" not in failure_message(" " * start + "Refused ghp_" + "abcdefghi" * 4)


@pytest.mark.parametrize(
    "error", ["No seat for Chloé", "找不到订单", "Too\thot\r\nnow", 'No "mug"']
)
def test_the_escapes_of_json_are_no_path(error):
    words = " ".join(error.split())
    assert failure_message(json.dumps({"error": error})) == f'{{"error": "{words}"}}'


def test_a_secret_after_an_escape_is_not_kept():
    assert "ghp_" not in failure_message(json.dumps({"error": "é\tghp_" + "abcdefghi" * 4}))


NAMES = "Bob Li", "Åsa", "Eve O'Neil", "山田 太郎", "Marie-Louise Featherstonehaugh"


def merged(texts):
    messages = list(map(failure_message, texts))
    found = without_names(messages)
    return {found.get(message, message) for message in messages}


def test_messages_that_differ_only_in_a_name_become_one():
    assert merged(f"No seat for {name} today." for name in NAMES) == {"No seat for NAME today."}
    assert merged(f"No seat to Oslo for {name}" for name in NAMES) == {"No seat to Oslo for NAME"}
    long = "No seat for {} on this crossing, because the ferry is full and the next one is too"
    (message,) = merged(map(long.format, NAMES))
    assert message.startswith("No seat for NAME on this crossing, because the ferry")


@pytest.mark.parametrize(
    "texts",
    [
        ["No seat for Bob", "No seat for Eve"],
        ["It returned Not Found", "It returned Forbidden", "It returned Bad Gateway"],
        ["It raised KeyError", "It raised ValueError", "It raised ReadTimeout"],
        ["It failed with ENOENT", "It failed with EACCES", "It failed with EPIPE"],
        ["Error: Full", "Error: Closed", "Error: Late"],
        ["The ferry is full", "The ferry is late", "The ferry is gone"],
    ],
)
def test_causes_are_not_taken_for_names(texts):
    assert merged(texts) == set(texts)
