import re

import pytest

from shelfscope.analysis.checks.probes import probe_block
from shelfscope.analysis.checks.slow_checks import check
from tests.helpers import ROOT, SAMPLE, tool, with_a


def test_a_broken_schema_is_an_error_on_that_tool_alone(ws, cli):
    ws.write(
        "tools.json", {"tools": [tool("fine"), tool("bad", schema=with_a({"$ref": "#/gone"}))]}
    )
    done = cli("check", ws, "--json")
    assert (done.status, [(f["code"], f["pointer"]) for f in done.json]) == (
        1,
        [("bad-schema", "/tools/1/inputSchema/properties/a/$ref")],
    )


@pytest.mark.parametrize(
    ("provider", "raw", "expected"),
    [
        ("mcp", tool("a.b"), []),
        ("mcp", tool("a b"), [("warning", "/0/name")]),
        ("mcp", tool("a", schema={}), [("error", "/0/inputSchema")]),
        ("anthropic", tool("a.b"), [("error", "/0/name")]),
        ("anthropic", tool("a" * 128), []),
        (
            "anthropic",
            tool("a", schema={"type": "object", "oneOf": [{}]}),
            [("warning", "/0/inputSchema/oneOf")],
        ),
        (
            "anthropic",
            tool("a", schema=with_a({}, "x/y")),
            [("warning", "/0/inputSchema/properties/x~1y")],
        ),
        ("openai", tool("a" * 65, schema=with_a({})), [("error", "/0/name")]),
        (
            "openai",
            tool("a", schema=with_a({"pattern": r"\p{L}"})),
            [("warning", "/0/inputSchema/properties/a/pattern")],
        ),
        ("gemini", tool("1a"), [("error", "/0/name")]),
        (
            "gemini",
            tool("a:b", schema=with_a({"type": "array"})),
            [("warning", "/0/inputSchema/properties/a")],
        ),
    ],
)
def test_providers_limits_point_into_the_source(ws, provider, raw, expected):
    ws.write("tools.json", [raw])
    assert [(f.severity, f.pointer) for f in check(ws.load(), provider).found] == expected


def test_providers_see_final_names_and_count_every_admitted_tool(ws):
    ws.write("m.json", [tool(f"a.{n}", schema=with_a({})) for n in range(510)])
    ws.config("[[manifest]]\npath = 'm.json'\nlabel = 'x'")
    found = {
        p: [(f.severity, f.code) for f in check(ws.load(), p).found]
        for p in ("anthropic", "openai", "gemini")
    }
    assert found == {
        "anthropic": [],
        "openai": [("warning", "provider-count")],
        "gemini": [("error", "provider-count")],
    }


def test_a_probe_that_fails_is_an_error_at_its_line(sample, cli):
    assert cli("check", SAMPLE).status == 0
    sample.edit("skills/localise/SKILL.md", "画面の文言を翻訳するときに使う。", "")
    done = cli("check", sample, "--json")
    assert (done.status, done.json[0]["code"]) == (1, "probe-failed")
    assert (sample / "shelfscope.toml").read_text("utf-8").splitlines()[
        done.json[0]["line"]
    ] == 'ask = "文言を翻訳"'


def test_a_copied_probe_block_passes_as_it_is(ws):
    ws.skill("s", "Sorts seeds.")
    ws.config(probe_block(ws.load(), 'the "seeds" \\ \x7f 🌱', "skill s"))
    assert [result.rank for result in check(ws.load()).probes] == [1]


def test_the_docs_list_exactly_the_codes_that_the_source_uses():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "tui").rglob("*.py"))
    listed = set(
        re.findall(
            r"^\| `([a-z0-9-]+)` \|", (ROOT / "docs/findings.md").read_text("utf-8"), re.MULTILINE
        )
    )
    before = r"Severity\.[A-Z]+,|severity,|Unreadable\(|warn\(|report\(|code, fix = \(?"
    made = rf'(?:{before})\s*"([a-z0-9-]+)",\s'
    assert set(re.findall(made, source)) <= listed
    assert [code for code in listed if f'"{code}"' not in source] == []
