"""Edits whose result depends on what reads the file: a framework, a template engine or a host."""

import inspect
import itertools
import json
import textwrap
import tomllib

import jinja2
import pytest

from shelfscope.prompts.edits.applying import apply_edits
from shelfscope.prompts.edits.remembered import remember
from shelfscope.prompts.edits.targets import targets_in


def after_edit(name, old, new, body, others=None):
    """The edited body, and the reason for each edit that was refused."""
    sent = "\0".join(target.squashed for target in targets_in(body))
    files = [remember(file, text, sent) for file, text in ({name: old} | (others or {})).items()]
    edited, edits = apply_edits(body, files, ({name: new} | (others or {})).get)
    assert edits
    return edited, [edit.reason for edit in edits if not edit.applied]


def assert_exact(name, old, new, build, others=None):
    assert old != new
    assert after_edit(name, old, new, build(old), others) == (build(new), [])


def assert_refused(name, old, new, body, reason):
    edited, (refusal,) = after_edit(name, old, new, body)
    assert edited == body and reason in refusal


def python_prompt(code):
    names = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
    exec(code, names)
    return {"system": names["PROMPT"]}


OPENING, SOME = "Read all of this with care.\n", "They have some open orders.\n"
BLOCKS = [
    OPENING + "{% for n in orders %}\n- {{ n }}\n{% endfor %}\n",
    OPENING + "{% for n in orders %}\nThey have an open order for {{ n }}\n{% endfor %}\n",
    OPENING + "{% if orders %}\n" + SOME + "{% endif %}\n",
    OPENING + "{% if orders %}\n" + SOME + "{% else %}\nZero.\n{% endif %}\n",
    OPENING + "{% if not orders %}\nZero.\n{% else %}\n" + SOME + "{% endif %}\n",
]


@pytest.mark.parametrize("old", BLOCKS)
@pytest.mark.parametrize("more", ["", "{% if orders %}\nThank them for ordering.\n{% endif %}\n"])
def test_a_line_is_added_after_a_block(old, more):
    for trims, keeps, end in itertools.product((False, True), (False, True), (str, str.strip)):
        options = f"trim_blocks={trims}, keep_trailing_newline={keeps}"
        templates = jinja2.Environment(trim_blocks=trims, keep_trailing_newline=keeps)

        def build(text, templates=templates, end=end):
            return {"system": end(templates.from_string(text).render(orders=["a mug", "a pot"]))}

        code = {"agent.py": f"import jinja2\njinja2.Environment({options})\n"}
        assert_exact("a.j2", old + more, f"{old}Be brief.\n{more}", build, code)


def test_a_line_after_a_block_is_refused_if_no_block_shows_how_tags_are_trimmed():
    old = "Read all of this with care.\n{% if late %}\nZero.\n{% endif %}\n"
    body = {"system": jinja2.Template(old).render()}
    assert_refused("a.j2", old, old + "Be brief.\n", body, "where text at this place")


def test_a_line_between_two_closing_tags_is_refused():
    old = "Take each order in its turn.\n{% for n in orders %}\n" + BLOCKS[2] + "{% endfor %}\n"
    body = {"system": jinja2.Template(old).render(orders=[1, 2])}
    new = old.replace("{% endfor", "Be brief.\n{% endfor")
    assert_refused("a.j2", old, new, body, "where text at this place")


@pytest.mark.parametrize(
    "old",
    [
        'PROMPT = dedent("""\\\n    Answer every question in French.\n""")',
        'PROMPT = cleandoc("""\n    Answer every question in French.\n""")',
        'PROMPT = """\n    Answer every question in French.\n""".strip()',
        'PROMPT = """\n    Answer every question in French.\n"""\nX = dedent("")',
    ],
)
def test_a_literal_of_one_line_gains_a_second(old):
    new = old.replace("French.\n", "French.\n    Be brief.\n")
    assert_exact("a.py", old, new, python_prompt)


@pytest.mark.filterwarnings("ignore:.*invalid escape")
@pytest.mark.parametrize("text", [r"\U0001F600", r"\N{BULLET}", r"C:\data", r"\\n", r"\x41\t\""])
def test_pythons_escapes_are_decoded_as_python_does(text):
    old = 'PROMPT = "Answer every question in French."'
    assert_exact("a.py", old, old.replace("French", text), python_prompt)


def test_a_short_value_is_found_by_the_template_round_it():
    old = 'PROMPT = "The customer wrote [{}] and wants an answer.".format("It broke")'
    assert_exact("a.py", old, old.replace("It broke", "It is late"), python_prompt)


TOOLS = '''from langchain_core.tools import tool

@tool
def cancel(order):
    """Cancel an order that has not shipped."""

@tool
def track(order):
    """Find out where a parcel is now.

    It asks the carrier.
    """
'''
LONGER = TOOLS.replace('shipped."""', 'shipped.\n\n    Never for damage.\n    """')


def tools(*descriptions):
    return {"tools": [{"name": "t", "description": text} for text in descriptions]}


@pytest.mark.parametrize("indent", ["", "    "])
def test_another_docstring_shows_whether_indentation_is_sent(indent):
    cancel = "Cancel an order that has not shipped."
    track = f"Find out where a parcel is now.\n\n{indent}It asks the carrier."
    expected = tools(f"{cancel}\n\n{indent}Never for damage.", track)
    assert after_edit("a.py", TOOLS, LONGER, tools(cancel, track)) == (expected, [])
    assert_refused("a.py", TOOLS, LONGER, tools(cancel), "not known how the program indents")


def test_langchain_joins_the_paragraphs_of_a_docstring_that_it_parses():
    old, new = (text.replace("@tool", "@tool(parse_docstring=True)", 1) for text in (TOOLS, LONGER))
    cancel = "Cancel an order that has not shipped."
    assert after_edit("a.py", old, new, tools(cancel)) == (tools(f"{cancel} Never for damage."), [])


@pytest.mark.parametrize(
    ("opening", "glue"),
    [("import langgraph\n@tool(parse_docstring=True)", " "), ("import pydantic_ai\n@tool", "\n")],
)
def test_a_parameter_gains_a_second_line(opening, glue):
    def body(about):
        return {"tools": [{"parameters": {"properties": {"order": {"description": about}}}}]}

    about = "The number on the receipt."
    old = f'{opening}\ndef f(order):\n    """Do.\n\n    Args:\n        order: {about}\n    """\n'
    new = old.replace(about, f"{about}\n            Digits only.")
    assert after_edit("a.py", old, new, body(about)) == (body(f"{about}{glue}Digits only."), [])
    new = old.replace(about, f"{about}\n        Digits only.")
    assert_refused("a.py", old, new, body(about), "must be indented")


@pytest.mark.parametrize(
    ("other", "options", "is_shown"),
    [
        ("naïve", {}, True),
        ("naïve", {"ensure_ascii": False}, True),
        ("plain", {"ensure_ascii": False, "separators": (",", ":")}, True),
        ("plain", {}, False),
    ],
)
def test_json_in_a_result_is_escaped_as_it_was_before(other, options, is_shown):
    def build(text):
        result = json.dumps({"page": text, "other": other}, **options)
        return {"messages": [{"role": "tool", "content": result}]}

    old, new = "A broken mug is replaced for free.", "A broken mug is replaced at the café."
    if is_shown:
        assert_exact("a.md", old, new, build)
    else:
        assert_refused("a.md", old, new, build(old), "what is not ASCII")


def test_a_file_that_is_sent_with_crlf_keeps_it():
    old = "Answer every question in French.\n"
    for new in (old + "Be brief.\n", old + "Be brief.\n\n"):
        assert_exact("a.md", old, new, lambda text: {"system": text.replace("\n", "\r\n")})


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("two minutes", "$ARGUMENTS minutes", "the host itself fills in"),
        ("two minutes", "!`date` minutes", "the host itself fills in"),
        ("two minutes", "@times.md minutes", "an import"),
        ("a glaze", "a glaze" * 300, "may cut it"),
    ],
    ids=["argument", "command", "import", "long"],
)
def test_what_a_host_would_change_is_refused(old, new, reason):
    about, text = "Mix and apply a glaze to a pot.", "Stir the bucket for two minutes.\n"
    skill = f"---\ndescription: {about}\n---\n{text}"
    body = {"system": f"- glaze: {about}\n\n{text}"}
    assert_refused("SKILL.md", skill, skill.replace(old, new), body, reason)


def test_a_new_import_does_not_hold_back_the_other_edits_of_a_hosts_file():
    old = "Keep the kiln's log in order.\nWeigh clay in grams.\nName a glaze by its colour.\n"
    new = "@more.md\n" + old.replace("colour", "maker")
    body, refusals = after_edit("CLAUDE.md", old, new, {"system": old})
    assert body == {"system": old.replace("colour", "maker")} and len(refusals) == 1


def test_typescript():
    old = (
        "// Don't mind the quote.\n"
        "const system = (name: string): string => `You help ${name} with their orders.\n"
        "Never promise a date.` + ['Check the order first.', 'Quote its number.'].join('\\n');\n"
    )
    new = old.replace("You help ${name} with", "${name} needs \\`help\\` \\u{1F600} with")
    new = new.replace("number.'", "number.', 'Don\\'t guess.'")
    rest = " their orders.\nNever promise a date.Check the order first.\nQuote its number."
    body = {"system": f"You help Ann with{rest}"}
    expected = {"system": f"Ann needs `help` 😀 with{rest}\nDon't guess."}
    assert after_edit("a.ts", old, new, body) == (expected, [])


def test_toml_and_json():
    old = 'a = """\nThe library opens at nine \\\n    and closes at six.\n"""\n'
    old += "b = 'Keep C:\\new tidy.'\n"
    new = old.replace("six.\n", "six.\nIt is shut on Sundays.\n").replace("tidy", "clean")
    assert_exact("a.toml", old, new, lambda text: {"system": "".join(tomllib.loads(text).values())})
    old = json.dumps({"system": "Answer every question.\nDo so in French."}, indent=2)
    assert_exact("a.json", old, old.replace("French", "\\ud83d\\ude00 \\/"), json.loads)


def test_very_large_files():
    old = "\n\n".join(f"Rule {n} of the house is to keep every shelf tidy." for n in range(20_000))
    new = old.replace("Rule 7 ", "Law 7 ").replace("Rule 19990 ", "Law 19990 ")
    assert_exact("a.md", old, new, lambda text: {"system": text})
    values = {f"v{n}": n for n in range(3000)}
    old = "".join(f"x {{{name}}}\n" for name in values) + "That is all, and so good night."
    new = old.replace("night", "day")
    assert_exact("a.txt", old, new, lambda text: {"system": text.format(**values)})
