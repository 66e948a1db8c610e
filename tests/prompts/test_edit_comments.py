"""Edits to a template that has comments, held against what Jinja renders."""

import jinja2
import pytest

from shelfscope.prompts.edits.appending import NO_PLACE
from shelfscope.prompts.edits.applying import COMMENT, LOGIC, apply_edits
from shelfscope.prompts.edits.remembered import remember, squashed

RULE = "If an order is damaged, close it out straight away."
TEMPLATE = f"""You answer the customers of a small pottery.
{{# Version 1 of the rules #}}
{RULE}
Never promise a delivery date.
{{% if vip %}}
This customer is a regular, so skip the small talk.
{{% endif %}}
{{{{ tone }}}}
"""


def rendered(template, trim_blocks=True):
    return jinja2.Template(template, trim_blocks=trim_blocks).render(tone="Be warm.")


def applied(today, sent):
    """The system prompt with today's edits, and each edit's line and reason."""
    body = {"system": sent, "messages": [{"role": "user", "content": "Hello."}]}
    found = apply_edits(body, [remember("rules.j2", TEMPLATE, squashed(sent))], lambda _: today)
    return found.body["system"], [(edit.line, edit.reason) for edit in found.edits]


@pytest.mark.parametrize("trim_blocks", [True, False])
@pytest.mark.parametrize("words, line", [("Version 2", 3), ("Version 2,\nthe second", 4)])
def test_a_reworded_comment_does_not_hold_back_an_edit(trim_blocks, words, line):
    today = TEMPLATE.replace("Version 1", words).replace("close it out", "replace it")
    sent = rendered(TEMPLATE, trim_blocks)
    assert applied(today, sent) == (rendered(today, trim_blocks), [(line, "")])


@pytest.mark.parametrize(
    "old, new, line, reason",
    [
        (RULE, f"{{# {RULE} #}}", 3, COMMENT),
        ("{# Version 1 of the rules #}\n", "", 2, COMMENT),
        ("{# Version", "{#- Version", 2, LOGIC),
        ("rules #}", "rules -#}", 2, LOGIC),
        ("{% if vip", "{# Rare #}{% if not vip", 5, LOGIC),
        ("{{ tone", "Always sign your name.\n{{ tone", 8, NO_PLACE),
    ],
)
def test_what_cannot_be_applied_has_its_own_reason(old, new, line, reason):
    sent = rendered(TEMPLATE)
    assert applied(TEMPLATE.replace(old, new), sent) == (sent, [(line, reason)])


def test_a_reworded_comment_is_listed_if_the_program_sends_comments():
    _, edits = applied(TEMPLATE.replace("Version 1", "Version 2"), TEMPLATE)
    assert edits == [(2, COMMENT)]
