import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope import load
from shelfscope.analysis.checks.slow_checks import check
from shelfscope.catalog.values import ToolDef
from shelfscope.prompts.dialects import DIALECTS, in_dialect
from shelfscope.prompts.provider_rules import PROVIDERS
from tests.helpers import codes, entry, tool

SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}
SEND = ToolDef("send", "Sends.", SCHEMA)
OWN = {
    "name": "send",
    "disclosure": "Sends.",
    "params": SCHEMA,
    "effect": "egress",
    "timeout_ms": None,
}
WRAPPERS = [
    lambda t: t,
    lambda t: [t],
    lambda t: {"tools": [t]},
    lambda t: {"jsonrpc": "2.0", "id": 1, "result": {"tools": [t]}},
]


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("shape", [*(in_dialect(SEND, dialect) for dialect in DIALECTS), OWN])
def test_every_shape_in_every_wrapper_gives_the_same_tool(ws, shape, wrap):
    ws.write("tools/m.json", wrap(shape))
    snapshot = ws.load()
    assert (ToolDef.of(snapshot.catalog.tool("send")), codes(snapshot)) == (SEND, [])
    assert entry(snapshot, "send").doc.size == len(
        json.dumps(in_dialect(SEND), separators=(",", ":"))
    )


def test_yaml_keeps_words_and_dates_as_written(ws):
    ws.write(
        "tools/m.yml",
        "base: &b {type: object}\ntools:\n- name: t\n  description: no\n  parameters:\n"
        "    <<: *b\n    enum: [on, 2026-01-01, 007, 1.5, True, ~]\n",
    )
    found = ToolDef.of(ws.load().catalog.tool("t"))
    assert found == ToolDef(
        "t", "no", {"type": "object", "enum": ["on", "2026-01-01", "007", 1.5, True, None]}
    )
    assert entry(ws.load(), "t").line == 3


def test_which_files_are_manifests(ws):
    for n, name in enumerate(
        [
            "tools.json",
            "a/x.tools.json",
            "a/tools/deep/y.yaml",
            "other.json",
            "s/tools/z.json",
            "node_modules/tools.json",
        ]
    ):
        ws.write(name, [tool(f"t{n}")])
    ws.skill("s")
    ws.write(
        "tools/package.json", {"name": "pkg", "version": "1.0.0", "description": "Not a tool."}
    )
    snapshot = ws.load()
    assert [e.name for e in snapshot.entries if e.name.startswith("t")] == ["t0", "t1", "t2"]
    assert [(f.severity, f.code) for f in snapshot.findings] == [("note", "not-a-manifest")]
    assert load(ws / "other.json").catalog.tool("t3")


@pytest.mark.parametrize(
    ("raw", "code"),
    [
        (tool("t", None), "no-tool-description"),
        (tool("t", " "), "no-tool-description"),
        (tool("t", schema={"properties": {}}), "schema-root-type"),
        (tool("t", schema='{"type": "object"}'), "schema-as-string"),
        (tool("t", schema=None), "no-schema"),
        (tool("t", annotations=None), "null-field"),
        (tool("t", schema={"type": "object", "required": None}), "null-field"),
        (tool("t", "a\u202eb"), "hidden-characters"),
        (tool("t", schema={"type": "object", "title": "\x1b[2J"}), "hidden-characters"),
    ],
)
def test_an_odd_tool_is_admitted_with_a_warning(ws, raw, code):
    ws.write("tools.json", [raw])
    snapshot = ws.load()
    assert entry(snapshot, "t").admitted
    assert [(f.severity, f.code, f.line) for f in check(snapshot).findings] == [
        ("warning", code, 3)
    ]


@pytest.mark.parametrize(
    "raw",
    [
        7,
        {"description": "x"},
        tool("a{b"),
        tool("t", "\ud800"),
        tool("t", schema=[]),
        tool("t", schema="{"),
        tool("t", schema={"default": float("nan")}),
        tool("t", effect="magic"),
    ],
)
def test_one_bad_tool_is_refused_and_the_rest_load(ws, raw):
    ws.write("tools.json", [raw, tool("fine")])
    snapshot = ws.load()
    assert entry(snapshot, "fine").admitted
    assert (codes(snapshot), snapshot.entries[-1].standing) == (["bad-tool"], "refused")


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ('[\n{"name": "t"},\n]', None, "trailing comma"),
        ("// saved\n[]", 1, "comment"),
        ("```json\n[]\n```", 1, "fence"),
        ("", 1, "empty"),
        ("[\n{“name”: 1}]", 2, "curly"),
    ],
)
def test_bad_json_names_its_cause(ws, text, line, fix):
    ws.write("tools.json", text)
    (finding,) = ws.load().findings
    assert (finding.code, fix in finding.fix) == ("bad-json", True)
    assert finding.line == (line or finding.line)


def test_a_saved_page_and_a_repeated_key_are_warned_of(ws):
    ws.write(
        "tools.json",
        '{"tools": [{"name": "t", "inputSchema": {"type": "object"},\n'
        '"description": "A",\n"description": "B"}],\n"nextCursor": ""}',
    )
    assert [(f.code, f.line) for f in ws.load().findings] == [
        ("repeated-key", 3),
        ("incomplete-list", 4),
    ]


def test_a_clash_refuses_the_second_and_labels_end_it(ws):
    for name in "ab":
        ws.write(f"tools/{name}.json", [tool("Get-É.x", name, annotations={"readOnlyHint": True})])
    (finding,) = ws.load().findings
    assert all(part in finding.message + finding.fix for part in ("a.json", "b.json", "label"))
    assert ws.load().catalog.tool("Get-É.x").disclosure == "a"
    ws.config(
        "".join(f'[[manifest]]\npath = "tools/{n}.json"\nlabel = "{n.upper()}"\n' for n in "ab")
    )
    doc = entry(ws.load(), "b_get___x").doc
    assert (doc.own_name, doc.tool.effect, codes(ws.load())) == ("Get-É.x", "read", [])


def test_a_manifests_tool_replaces_a_door_with_a_note(ws):
    ws.write("tools.json", [tool("read", "Mine.")])
    assert (ws.load().catalog.tool("read").disclosure, codes(ws.load())) == (
        "Mine.",
        ["door-replaced"],
    )


words = st.sampled_from(
    [
        "tools",
        "result",
        "name",
        "description",
        "inputSchema",
        "function",
        "type",
        "object",
        "$ref",
        "#",
        "$id",
        "properties",
        "items",
        "pattern",
        "allOf",
        "$schema",
        "draft-04",
    ]
)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)


@given(
    st.binary(max_size=40)
    | (values | values.map(lambda v: [tool("t", schema=v)])).map(lambda v: json.dumps(v).encode()),
    st.sampled_from(["m.json", "m.yaml"]),
)
def test_any_bytes_give_an_entry_or_a_finding(ws, content, name):
    snapshot = load(ws.write(name, content))
    assert len(snapshot.entries) > 3 or snapshot.findings
    assert all(
        finding.fix for provider in PROVIDERS for finding in check(snapshot, provider).findings
    )


def test_every_real_tool_is_accounted_for_at_its_line(data):
    expected = 0
    for file in (data / "tools").rglob("*.json"):
        value = json.loads(file.read_bytes())
        expected += len(value["tools"] if isinstance(value, dict) else value)
    found = [e for e in load(data / "tools").entries if e.file.endswith(".json")]
    assert len(found) == expected
    for each in found:
        with open(each.file, encoding="utf-8") as file:
            assert each.name in file.readlines()[each.line - 1]


@pytest.mark.parametrize("text", ["cafe\u0301", "a\xa0b"])
def test_text_that_only_looks_plain_is_sent_exactly_with_a_note(ws, text):
    ws.write("tools.json", [tool("t", text)])
    assert (entry(ws.load(), "t").disclosure, codes(ws.load())) == (text, ["lookalike-characters"])


def test_a_yaml_manifest_warns_of_the_tail_that_a_comment_takes(ws):
    ws.write("tools/m.yaml", "name: t\ndescription: Posts to #garden\nparams: {type: object}\n")
    assert [(f.code, f.line) for f in ws.load().findings] == [("comment-in-description", 2)]
