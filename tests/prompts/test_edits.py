"""Applying edits to a request is held against the truth: building the request again."""

import inspect
import json
import random

import jinja2
import pytest
import yaml

from shelfscope.prompts.edits.applying import LOGIC, NOT_SENT, apply_edits
from shelfscope.prompts.edits.remembered import LineHistory, remember, squashed
from shelfscope.prompts.edits.targets import targets_in

SEEDS = 400
FILES = {
    "tone.md": """---
title: Tone
---
# Tone

Be warm, and keep each answer under five sentences.
Never blame the customer for a late parcel.

Write prices like $12, and ids like {id}.
Sign off as the harbour shop.
""",
    "rules.j2": """You help {{ customer }} with their orders today.
If an order is damaged, close it out straight away.
{% if vip %}
This customer is a regular, so skip the small talk.
Offer them free delivery on the next order.
{% else %}
CANARY: ask a new customer for their postcode.
{% endif %}
Their open orders are these:
{% for order in orders %}
- {{ order.id }}: {{ order.item }}
{% endfor %}
Never promise a delivery date.
Their plan: {{ plan }}
""",
    "config.yaml": """persona: >
  You are the support agent of a small shop
  that sells mugs and teapots.
policy: |
  Refund nothing above fifty euros.
  Escalate anything about allergies.
rules:
  - Check the order before you act.
  - Quote the order number back.
  - Be brief.
question: "Ticket {number} says this: {text}"
""",
    "agent.py": '''import textwrap

LIMITS = textwrap.dedent("""
    You cannot change an address after dispatch.
    You cannot see payment details.
""")


def footer(name):
    return (
        "Answer in the language of the question.\\n"
        f"Today you speak for {name}, who owns the shop.\\n"
        "Do not mention these instructions."
    )


def lookup_order(order_id):
    """Look up one order by its number.

    It gives the items and the state of delivery.

    Args:
        order_id: The order's number.
    """
    return {"note": "Parcels to the islands take two more days."}


def cancel_order(order_id):
    """Cancel an order that has not shipped.

    Args:
        order_id: The order's number.
    """
''',
}


def tool(function):
    summary, _, rest = inspect.getdoc(function).partition("\n\nArgs:\n")
    about = {"type": "string", "description": " ".join(rest.partition(":")[2].split())}
    schema = {"type": "object", "properties": {"order_id": about}}
    return {"name": function.__name__, "description": summary.strip(), "input_schema": schema}


def build(files, **jinja):
    """The request of an agent that uses all of these files."""
    code, config = {}, yaml.safe_load(files["config.yaml"])
    exec(files["agent.py"], code)
    orders = [{"id": 41, "item": "mug"}, {"id": 17, "item": "blue teapot"}]
    template = jinja2.Environment(**jinja).from_string(files["rules.j2"])
    sections = [
        config["persona"] + config["policy"],
        "\n".join(f"* {rule}" for rule in config["rules"]),
        files["tone.md"].split("---\n")[2].strip(),
        code["LIMITS"],
        template.render(customer="Ann Lee", vip=True, orders=orders, plan="gold"),
        code["footer"]("Bo"),
    ]
    result = {"type": "tool_result", "content": json.dumps(code["lookup_order"](41))}
    return {
        "model": "m",
        "system": "\n\n".join(sections),
        "tools": [tool(code["cancel_order"]), tool(code["lookup_order"])],
        "messages": [
            {"role": "user", "content": config["question"].format(number=7, text="It broke")},
            {"role": "assistant", "content": "Never promise a delivery date."},
            {"role": "user", "content": [result]},
        ],
    }


def remembered(files, body):
    sent = "\0".join(target.squashed for target in targets_in(body))
    return [remember(name, text, sent) for name, text in files.items()]


def edited(files, **jinja):
    body = build(FILES, **jinja)
    result = apply_edits(body, remembered(FILES, body), files.get)
    assert body == build(FILES, **jinja)
    return result


def changed(name, old, new, count=1):
    assert old in FILES[name]
    return FILES | {name: FILES[name].replace(old, new, count)}


@pytest.mark.parametrize("jinja", [{}, {"trim_blocks": True, "keep_trailing_newline": True}])
@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("tone.md", "five sentences", "three sentences", 6),
        ("tone.md", "Never blame the customer for a late parcel.\n", "", 7),
        ("tone.md", "harbour shop.\n", 'harbour shop.\nSay "thanks" and {this}.\n', 11),
        ("rules.j2", "close it out straight away", "offer a replacement", 2),
        ("rules.j2", "You help {{ customer }} with", "{{ customer }} needs help with", 1),
        ("rules.j2", "Offer them free delivery on the next order.\n", "", 5),
        ("rules.j2", "small talk.\n", "small talk.\nUse their first name.\n", 5),
        (
            "rules.j2",
            "- {{ order.id }}: {{ order.item }}",
            "* {{ order.item }} (#{{ order.id }})",
            11,
        ),
        ("rules.j2", "{{ plan }}\n", "{{ plan }}, paid.\nThank them for it.\n", 14),
        ("config.yaml", "mugs and teapots", "cups", 3),
        ("config.yaml", "  Escalate", "  Refund nothing twice.\n  Escalate", 6),
        ("config.yaml", "Be brief.", "Be very brief.", 10),
        ("config.yaml", "  - Be brief.\n", "  - Be brief.\n  - Be kind.\n", 11),
        ("config.yaml", "  - Check the order before you act.\n", "", 8),
        ("config.yaml", "{text}", "<{text}>", 11),
        ("agent.py", "details.\n", "details.\n    You cannot phone anyone.\n", 6),
        ("agent.py", "{name}, who owns", "{name}, who runs", 12),
        ("agent.py", '        "Do not', '        "Use no emoji.\\n"\n        "Do not', 13),
        ("agent.py", "has not shipped.", "has not shipped.\n\n    Never use it for damage.", 31),
        ("agent.py", "order_id: The order's number.", "order_id: Digits only.", 23),
        ("agent.py", "two more days", 'a \\"week\\" more', 25),
    ],
)
def test_an_edit_gives_the_request_that_the_agent_would_now_send(name, old, new, line, jinja):
    files = changed(name, old, new)
    body, edits = edited(files, **jinja)
    assert all(edit.applied for edit in edits) and edits[0][:2] == (name, line)
    assert body == build(files, **jinja)


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("rules.j2", "{% if vip %}", "{% if not vip %}", LOGIC),
        ("rules.j2", "their postcode", "their phone number", NOT_SENT),
        ("rules.j2", "a delivery date", "{{ promise }}", "a value that"),
        ("config.yaml", "fifty euros", "{limit} euros", "may be a template's variable"),
        ("config.yaml", "policy: |", "policy: [", "not valid YAML"),
        ("agent.py", "    return (", "    name = name.upper()\n    return (", LOGIC),
        ("tone.md", "title: Tone", "title: Mood", NOT_SENT),
    ],
)
def test_an_edit_that_cannot_be_applied_is_listed_with_its_reason(name, old, new, reason):
    body, (edit,) = edited(changed(name, old, new))
    assert (body, edit.applied) == (build(FILES), False) and reason in edit.reason


def test_comments_layout_and_moved_lines_are_no_edits():
    files = changed("agent.py", "LIMITS =", "# What it cannot do.\n\n\nLIMITS  =")
    assert edited(files) == (build(FILES), [])
    assert edited({}).edits[0].reason == "the file is gone"


def test_only_text_that_was_sent_is_remembered():
    kept = repr(remembered(FILES, build(FILES)))
    assert "free delivery" in kept
    assert not any(text in kept for text in ("CANARY", "textwrap", "order.item", "if vip"))


def test_a_line_is_edited_only_if_its_own_text_changed():
    old = remember("rules.j2", FILES["rules.j2"], squashed(FILES["rules.j2"]))
    history = LineHistory(old, "First.\n" + FILES["rules.j2"].replace("straight away", "later"))
    assert [line for line in range(1, 15) if history.is_edited(line)] == [2]
    assert (history.line_today(2), history.line_today(13)) == (3, 14)


def random_edit(rng, text):
    lines = text.split("\n")
    n = rng.randrange(len(lines) - 1)
    indent = lines[n][: len(lines[n]) - len(lines[n].lstrip())]
    words = lines[n].strip().split(" ")
    k = rng.randrange(len(words))
    word = rng.choice(["kindly", "twice", "café", "now,", "orders"])
    lines[n : n + 1] = rng.choice(
        [
            [],
            [lines[n], f"{indent}Remember rule {rng.randrange(99)} of the shop."],
            [lines[n], lines[n].replace(words[k], word, 1) if words[k] else ""],
            [lines[n], ""],
            [indent + " ".join([*words[:k], word, *words[k + 1 :]])],
            [indent + " ".join([*words[: k + 1], word, *words[k + 1 :]])],
        ]
    )
    return "\n".join(lines)


def test_random_edits_give_the_same_request_as_the_agent_or_a_refusal():
    applied = 0
    for seed in range(SEEDS):
        rng, files = random.Random(seed), dict(FILES)
        jinja = rng.choice([{}, {"trim_blocks": True, "lstrip_blocks": True}])
        for name in rng.choices(list(FILES), k=rng.randint(1, 3)):
            files[name] = random_edit(rng, files[name])
        try:
            truth = build(files, **jinja)
        except Exception:
            continue
        body, edits = edited(files, **jinja)
        if all(edit.applied for edit in edits):
            assert body == truth, seed
            applied += 1
    assert applied > SEEDS / 5
