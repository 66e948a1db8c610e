"""Tracing what the model reads besides the system prompt's own sentences."""

import json
import os

import pytest

from shelfscope.hosts.protocol import Prediction
from shelfscope.hosts.reading import read_request
from shelfscope.prompts.bill import bill
from shelfscope.prompts.blame import candidates
from shelfscope.prompts.blame.framing import blame
from shelfscope.prompts.context import Context, Evidence
from shelfscope.prompts.request import Block, Request
from shelfscope.prompts.sections import sections
from shelfscope.prompts.wire import parse_request

POLICY = '# Returns\n\nA "damaged" mug is replaced at the café.\nRefunds take five working days.\n'
QUESTION = "My mug arrived broken, order 41"
RULE = "You are the help desk of a pottery."
LOOKUP = '''def lookup(order_id, full):
    """Look up one order by its number.

    Use it before any refund.

    Args:
        order_id: The order's number.
        full (bool): Whether to list
            every item too.
    """
'''


def context_of(ws, request, used=()):
    parts, _ = blame(request, str(ws), used)
    for n, block in enumerate(request.blocks):
        assert "".join(part.text for part in parts if part.block == n) == block.text
    return Context("any", "The prompt", None, Evidence.RECORDED, parts, is_any_agent=True)


def margins(ws, *blocks):
    """The margin of each line of the last block that is not blank."""
    section = sections(context_of(ws, Request(tuple(Block(*each) for each in blocks))))[-1]
    return [line.margin(os.path.basename) for line in section.lines() if line.text.strip()]


def with_tool(description, system="", **parameters):
    properties = {name: {"description": text} for name, text in parameters.items()}
    tool = {"name": "lookup", "description": description}
    tool["input_schema"] = {"properties": properties}
    return parse_request({"system": system, "tools": [tool], "messages": []}, "/v1/messages")


@pytest.mark.parametrize("ticket", ["{{input.ticket}}", "The chain is off"])
def test_a_template_in_a_later_user_message(ws, ticket):
    ws.write("flow.yaml", "step: |\n  Sort this ticket by its kind.\n  Ticket: {{input.ticket}}\n")
    message = f"Sort this ticket by its kind.\nTicket: {ticket}\n"
    assert margins(ws, ("user", "Hi"), ("user", message)) == ["flow.yaml:2", "flow.yaml:3"]


def test_a_short_template_counts_only_in_a_file_that_the_program_uses(ws):
    ws.write("agent.py", f'SYSTEM = "{RULE}"\nask = f"Question: {{q}}"\n')
    assert margins(ws, ("system", RULE), ("user", "Question: why?")) == ["agent.py:2"]
    assert margins(ws, ("user", "Question: why?")) == [""]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("NOTES.md", f"# What customers ask\n\n{QUESTION}\n\nWe answer all of them within a day."),
        ("tests/test_agent.py", f'run("{QUESTION}")'),
        ("app.py", 'hint = "mug arrived broken, order"'),
    ],
)
def test_what_a_user_typed_has_no_source(ws, name, content):
    ws.write(name, content)
    assert margins(ws, ("user", QUESTION)) == [""]


def test_what_the_model_said_has_no_source(ws):
    ws.write("returns.md", POLICY)
    assert margins(ws, ("assistant", POLICY)) == ["", "", ""]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("logs/monday.txt", RULE),
        ("agent-log.txt", RULE),
        ("out.txt", f"2025-01-01 10:00:00 sent\n{RULE}\n"),
        ("tape.yaml", f"interactions:\n- body: {RULE}\n"),
    ],
)
@pytest.mark.parametrize("role", ["system", "user", "tool"])
def test_a_log_is_never_a_source(ws, name, content, role):
    ws.write(name, content)
    assert not any(p.source for p in context_of(ws, Request((Block(role, RULE),))).parts)


@pytest.mark.parametrize("prefix", ["", "{:>6}\t", "{:>6}→", "{:05}| ", "{}: ", "returns.md:{}:"])
def test_a_document_in_a_result(ws, prefix):
    ws.write("docs/returns.md", POLICY)
    result = "\n".join(prefix.format(n) + line for n, line in enumerate(POLICY.splitlines(), 1))
    found = margins(ws, ("tool", result))
    assert [found[0], *found[-2:]] == ["returns.md:1", "returns.md:3", "returns.md:4"]


@pytest.mark.parametrize("encode", [json.dumps, repr])
def test_an_encoded_document_has_a_part_for_each_line(ws, encode):
    ws.write("returns.md", POLICY)
    result = encode([{"score": 1, "text": POLICY}])
    parts = context_of(ws, Request((Block("tool", result),))).parts
    assert [part.line for part in parts] == [None, 1, 3, 4, None]
    assert parts[3].text == "Refunds take five working days.\\n"


def test_a_tools_literals_in_its_results(ws):
    ws.write("tools.py", '\na = "No order has that number."\nb = f"Order {n} was sent on {day}."')
    assert margins(ws, ("tool", '{"error": "No order has that number."}')) == ["tools.py:2"]
    assert margins(ws, ("tool", "Order 41 was sent on Monday.")) == ["tools.py:3"]


def test_a_hosts_result_is_traced(ws):
    ws.write("returns.md", POLICY)
    request = Request((Block("tool", POLICY, pointer="/messages/2"),))
    context = read_request("claude-code", request, Prediction(), Evidence.RECORDED, folder=str(ws))
    assert [(p.name, p.source, p.line, p.pointer) for p in context.parts] == [
        ("tool", str(ws / "returns.md"), 1, "/messages/2")
    ]


def test_the_body_of_a_loop(ws):
    loop = "{% for o in orders %}\n- {{ o.id }}: {{ o.state }}\n{% endfor %}"
    ws.write("rules.j2", f"{RULE}\nOrders:\n{loop}\nBe brief and kind.")
    system = f"{RULE}\nOrders:\n- 41: sent\n- 42: lost\n- 43: new\nBe brief and kind.\nA: b"
    lines = [f"rules.j2:{n}" for n in (1, 2, 4, 4, 4, 6)]
    assert margins(ws, ("system", system)) == [*lines, "generated at run time"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_prompt_file_as_windows_saves_it(ws, encoding):
    (ws / "PROMPT.TXT").write_bytes(POLICY.replace("\n", "\r\n").encode(encoding))
    assert margins(ws, ("system", POLICY)) == ["PROMPT.TXT:1", "PROMPT.TXT:3", "PROMPT.TXT:4"]


def test_each_line_of_a_tools_descriptions(ws):
    ws.write("tools.py", LOOKUP)
    ws.write("models.py", '\n\nwhy: str = Field(description="The reason.")\n')
    request = with_tool(
        "Look up one order by its number.\n\nUse it before any refund.",
        order_id="The order's number.",
        full="Whether to list every item too.",
        why="The reason.",
    )
    context = context_of(ws, request)
    (part,) = context.parts
    assert (part.line, part.text, part.pointer) == (1, request.tools[0].text, "/tools/0")
    at = "/tools/0/input_schema/properties"
    assert [(d.pointer, d.row, os.path.basename(d.source), d.line) for d in part.descriptions] == [
        ("/tools/0/description", 0, "tools.py", 2),
        ("/tools/0/description", 2, "tools.py", 4),
        (f"{at}/order_id/description", 0, "tools.py", 7),
        (f"{at}/full/description", 0, "tools.py", 8),
        (f"{at}/why/description", 0, "models.py", 3),
    ]
    shown = {line.text.strip(): line.line for line in sections(context)[0].lines()}
    assert shown['Use it before any refund.",'] == 4


def test_a_description_that_two_tools_share_is_traced_to_this_one(ws):
    parameter = '  id: z.string().describe("The id."),'
    lookup = 'const lookup = tool({ description: "Look up one order by its number.",'
    ws.write(
        "tools.ts", f"const cancel = tool({{\n{parameter}\n}});\n{lookup}\n\n{parameter}\n}});"
    )
    part = context_of(ws, with_tool("Look up one order by its number.", id="The id.")).parts[0]
    assert [each.line for each in part.descriptions] == [4, 6]


def test_of_namesakes_the_one_that_was_used_or_else_both(ws):
    ws.write("a_old/tools.py", LOOKUP)
    ws.write("shop/tools.py", LOOKUP)
    ws.write("a.ts", 'tool({ name: "lookup", description: "Look up one order by its number." })')
    request = with_tool("Look up one order by its number.", RULE)
    part = context_of(ws, request).parts[0]
    assert len({part.source, *(source for source, _ in part.also)}) == 3
    ws.write("agent.py", f'from shop.tools import lookup\nSYSTEM = "{RULE}"')
    part = context_of(ws, request).parts[0]
    assert (part.source, part.also) == (str(ws / "shop/tools.py"), ())


SCHEMA = {"title": "Verdict", "properties": {"ok": {"description": "Whether it is settled."}}}


@pytest.mark.parametrize(
    ("path", "pointer", "held"),
    [
        ("/chat/completions", "/response_format", {"json_schema": {"schema": SCHEMA}}),
        ("/responses", "/text/format", {"schema": SCHEMA}),
        ("/v1/messages", "/output_config/format", {"schema": SCHEMA}),
        ("/v1/messages", "/output_format", {"schema": SCHEMA}),
        ("/models/m:generateContent", "/generationConfig/responseSchema", SCHEMA),
    ],
)
def test_the_output_schema_is_a_part(ws, path, pointer, held):
    ws.write("a.py", '\nclass Verdict(Model):\n  ok = Field(description="Whether it is settled.")')
    body = held
    for key in reversed(pointer.split("/")[1:]):
        body = {key: body}
    context = context_of(ws, parse_request(body, path))
    (part,) = context.parts
    assert (part.kind, part.pointer, part.line) == ("output-schema", pointer, 2)
    assert json.loads(part.text) == held and part.descriptions[0].line == 3
    assert [bill(context)[0].title, sections(context)[0].title] == ["output schema"] * 2


def test_a_file_is_indexed_once_until_it_changes(ws, monkeypatch):
    ws.write("returns.md", POLICY)
    ws.write("other.md", RULE)
    reads, read = [], candidates._read
    monkeypatch.setattr(candidates, "_read", lambda path: reads.append(path) or read(path))
    for _ in range(3):
        assert margins(ws, ("system", RULE)) == ["other.md:1"]
    ws.write("other.md", f"\n{RULE}")
    assert margins(ws, ("system", RULE)) == ["other.md:2"]
    assert sorted(map(os.path.basename, reads)) == ["other.md", "other.md", "returns.md"]


def test_a_page_has_the_output_schema(ws, cli):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    body["response_format"] = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
    cli("show", ws.write("request.json", body), "--html", ws / "page.html")
    assert (ws / "page.html").read_text("utf-8").count("Whether it is settled.") == 1


def test_a_line_far_from_a_loop_is_not_its_body(ws):
    ws.write("rules.j2", RULE + "\n{% for o in all %}\n- {{ o.id }}: {{ o.state }}\n{% endfor %}")
    system = f"{RULE}\n- 41: sent\nMemories\n- name: Ada"
    assert margins(ws, ("system", system))[1:] == ["rules.j2:3", *["generated at run time"] * 2]


def test_a_long_run_is_traced_as_a_short_one_is(ws):
    ws.write("returns.md", POLICY)
    request = Request((Block("tool", POLICY),) * 50)
    assert {part.source for part in context_of(ws, request).parts} == {str(ws / "returns.md")}
