import pytest

from shelfscope.prompts.placeholders import unfilled_placeholders


def found(text):
    return [each.text for each in unfilled_placeholders(text)]


@pytest.mark.parametrize(
    "written",
    [
        "{{input.ticket}}", "{{ ticket | upper }}", "{{{ticket}}}", "{{ .Ticket }}", "{{$input}}",
        "{{ user['name'] }}", "{ticket}", "{order.total:.2f}", "${ticket}", "${TICKET_TEXT}",
        "#{ticket}", "$ticket_text", "%(ticket)s", "<%= ticket %>", "{% if urgent %}",
        "{{#each tickets}}", "[object Object]", "<coroutine object load at 0x7f3a>",
        "<shop.Ticket object at 0x7f3a>",
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    "around",
    [
        "Sort this ticket.\nTicket: @\n",
        "@",
        "Answer this: @",
        "Database schema:\n@",
        "You help the customer who wrote @. Be brief.",
        "    Sort this.\r\n    Ticket: @\r\n",
        'Classify the message "@" for us.',
        "<ticket>\n@\n</ticket>",
        "Answer in JSON format.\nTicket: @",
        "Use this format:\nKind: repair\n\nTicket: @",
        "```\ncode()\n```\nTicket: @",
        "# Examples\nA flat tyre.\n# Task\nTicket: @",
        "<example>a</example>\nTicket: @",
        "- Customer ticket: @\n- Shop: bicycles",
    ],
)
def test_a_placeholder_in_prose_is_found(written, around):
    assert found(around.replace("@", written)) == [written]


@pytest.mark.parametrize(
    "text",
    [
        "Fix this:\n```jinja\nHello {{ name }}\n```",
        "~~~\nHello {name}\n~~~",
        "Greet with `Hello {{name}}` first.",
        '{"greeting": "{{name}}", "to": {"id": 1}}',
        'Return {"answer": {answer}} only.',
        'print(f"Hello {name}")',
        "const greeting = `Hello ${name}`;",
        "echo ${name} > out",
        "if test $has_name -eq 0; then\n  greet ${name}\nfi",
        "Logs are in ${HOME}/logs and ${LOG_DIR}.",
        "Call GET /users/{user_id} or /a/{{id}}/b.",
        "Solve \\frac{abc}{def} for the set {x} and {1, 2}, at 50%(ish).",
        "It costs $5, or $usd.",
        "Leave any {{name}} placeholder as it is.",
        "Why does {{name}} show up in my email?",
        "My page shows up as [object Object].",
        "Use this format:\nName: {name}\nAge: {age}",
        "Reply in this format:\n\nName: {name}",
        "## Output format\n\nFirst a title.\n\nName: {name}",
        "<example>\n\nDear {name}\n\n</example>",
        "Here is my template:\n\nDear {{name}}, thank you.",
        "Name files like {topic} with a date.",
        'Say "Thank you, {name}, goodbye" at the end.',
        "steps:\n  - run: ${{ matrix.os }}\n    name: {{ item }}",
        "<div>{{ message }}</div>",
        "The token `{{name}}` is the guest's.\n\nDear {{name}},",
    ],
)
def test_code_json_examples_and_talk_give_no_alarm(text):
    assert found(text) == []


def test_each_placeholder_is_given_once_with_its_line():
    first, second = unfilled_placeholders("Hi.\nDear {{name}}, about {{order}}.\nBye, {{name}}.")
    assert (first.text, second.text) == ("{{name}}", "{{order}}")
    assert first.line == "Dear {{name}}, about {{order}}."
