"""A refused request is explained by its sources, with a mask only where that is safe."""

import re

import pytest

from shelfscope.analysis.replays.mismatch_text import mask_advice, mismatch_text
from shelfscope.prompts.response import reply
from shelfscope.proxy.addons.replay import Replay
from shelfscope.proxy.matching import Difference, Matcher
from shelfscope.proxy.session import Session
from tests.proxy.provider import question
from tests.proxy.test_session import send, turns_in
from tests.runs.recorded import Tape

RULES = [
    "You look after the kiln in a small pottery.",
    "Never promise a delivery date to anyone.",
    "Always weigh the clay before you fire it.",
]
TOOLS = '''\
def weigh(bag):
    """Weigh one bag of clay on the big scales.

    Args:
        bag: The number that is painted on the bag.
    """
'''


def explained(ws, recorded, sent):
    tape = Tape(ws)
    tape.add(recorded, reply("Yes."))
    replay = Replay(turns_in(tape.path))
    send(Session([replay]), sent)
    return mismatch_text(replay.mismatch, str(ws), "mask={}".format).split("\n")[1:]


@pytest.mark.parametrize("as_blocks", [False, True])
def test_a_changed_line_is_named_by_its_file_and_line(ws, as_blocks):
    def asking(lines):
        text = "\n".join(lines)
        return question(system=[{"type": "text", "text": text}] if as_blocks else text)

    today = [RULES[0], "Always promise a delivery date to everyone.", RULES[2]]
    ws.write("rules.md", "\n".join(today))
    at = "/system/0/text" if as_blocks else "/system"
    lines = explained(ws, asking(RULES), asking(today))
    assert lines == ["rules.md:2", f"-{at}: {RULES[1]}", f"+{at}: {today[1]}"]


def test_a_deleted_line_is_named_by_its_neighbours(ws):
    today = "\n".join(RULES[::2])
    ws.write("rules.md", today)
    lines = explained(ws, question(system="\n".join(RULES)), question(system=today))
    assert lines == ["near rules.md:2", f"-/system: {RULES[1]}"]


def test_descriptions_are_named_by_their_own_lines(ws):
    def asking(about, about_bag):
        schema = {"type": "object", "properties": {"bag": {"description": about_bag}}}
        return question(tools=[{"name": "weigh", "description": about, "input_schema": schema}])

    ws.write("tools.py", TOOLS)
    sent = asking(
        "Weigh one bag of clay on the big scales.", "The number that is painted on the bag."
    )
    assert explained(ws, asking("Weigh it.", "A bag."), sent)[::3] == ["tools.py:2", "tools.py:5"]


def test_an_inserted_message_does_not_shift_the_others(ws):
    messages = [{"role": "user", "content": f"Bag {number}"} for number in range(30)]
    inserted = [{"role": "user", "content": "Hurry."}, *messages]
    lines = explained(ws, question(messages=messages), question(messages=inserted))
    assert lines == ["+/messages/0/content: Hurry.", "+/messages/0/role: user"]


def test_a_long_line_is_shown_where_it_differs(ws):
    start = "clay " * 900
    lines = explained(ws, question(start + "wet"), question(start + "dry"))
    assert [line[-3:] for line in lines] == ["wet", "dry"] and len(lines[0]) < 120


def mask_of(old, new, pointer="/system"):
    advice = mask_advice([Difference(pointer, old, new)], "\n{}".format)
    return advice[0].split("\n")[1] if advice else None


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ("Time: {}. Be kind.", "2026-01-02T10:11:12.5+00:00", "2026-03-04T09:00:01+00:00"),
        ("Today is {}. Be kind.", "Monday, May 4, 2026", "Friday, October 16, 2026"),
        ("Today's date: {} Be kind.", "2026-01-02", "2026-01-03"),
        ("It is {}. Be kind.", "9:05 AM", "11:45 PM"),
        ('{{"id": "req_{}", "say": "Be kind."}}', "9f3ab2c1", "00d4e7aa"),
        ("{} Be kind.", "0b9e7c1a-1111-4222-8333-a44444444444", "f" * 8 + "-ffff" * 4 + "f" * 8),
        ("Clock: {} Be kind.", "7", "812"),
        ("At {0} (id {0}) Be kind.", "1767054698.25", "1767054711.5"),
    ],
)
def test_a_mask_allows_the_clock_or_id_and_nothing_else(form, old, new):
    matcher = Matcher([re.compile(mask_of(form.format(old), form.format(new)))])
    recorded = matcher.text(form.format(old))
    assert matcher.text(form.format(new)) == recorded
    assert matcher.text(form.format(new).replace("kind", "rude")) != recorded
    assert matcher.text(form.format("whenever")) != recorded
    assert matcher.text(f"Pay by {old}") != matcher.text(f"Pay by {new}")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Refund up to 50 euros.", "Refund up to 500 euros."),
        ("Refund up to 10000000.", "Refund up to 20000000."),
        ("Time: 10:00 Be kind.", "Time: 10:01 Be rude."),
        ("Time: 10:00\nBe kind.", "Time: 10:01\nBe rude."),
        ("Use base64encode.", "Use base32encode."),
        ("Delivery time: 3 days", "Delivery time: 5 days"),
        ("Time: 10:00", None),
    ],
)
def test_no_mask_is_offered_where_words_or_amounts_differ(old, new):
    assert mask_of(old, new) is None


def test_no_mask_is_offered_for_a_models_version():
    assert mask_of("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", "/model") is None
