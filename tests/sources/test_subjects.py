"""Baselines identify a finding by its file, code and subject."""

import pytest

from tests.helpers import tool


def subjects(ws, code):
    return sorted(f.subject for f in ws.load().findings if f.code == code)


@pytest.mark.parametrize(
    ("code", "fields", "details"),
    [
        ("no-tool-description", {"description": ""}, ()),
        ("no-schema", {"inputSchema": None}, ()),
        ("schema-root-type", {"inputSchema": {}}, ()),
        ("schema-as-string", {"inputSchema": '{"type": "object"}'}, ()),
        ("null-field", {"title": None}, ("title",)),
        ("null-field", {"inputSchema": {"type": "object", "required": None}}, ("required",)),
        ("bad-tool", {"effect": "melt"}, ()),
        ("hidden-characters", {"description": "Mixes\u200b glaze."}, ("U+200B",)),
        ("lookalike-characters", {"description": "Mixes\xa0glaze."}, ()),
    ],
)
def test_the_same_fault_in_two_tools_of_one_file_has_two_subjects(ws, code, fields, details):
    ws.write("tools.json", [tool(name) | fields for name in ("fire", "mix")])
    assert subjects(ws, code) == [("fire", *details), ("mix", *details)]


def test_each_bad_front_matter_key_is_its_own_subject(ws):
    ws.write("s/SKILL.md", "---\nname: s\ndescription: Use: often\nlicense: see: file\n---\n")
    assert subjects(ws, "lenient-yaml") == [("description",), ("license",)]


def test_each_missing_name_or_path_in_the_configuration_is_its_own_subject(ws):
    rows = "".join(f'[[manifest]]\npath = "{path}"\n' for path in ("a.json", "b.json"))
    ws.write("shelfscope.toml", f'reading_room = ["kiln", "wheel"]\n{rows}')
    assert subjects(ws, "not-on-a-shelf") == [("kiln",), ("wheel",)]
    assert subjects(ws, "missing-manifest") == [("a.json",), ("b.json",)]


@pytest.mark.parametrize(
    ("field", "why", "fix"),
    [
        ("description: Émaille é. Use when: firing", "unquoted colon", "Put the value in quotes"),
        ("description: `kiln` helper", "not valid YAML", "Put the value in quotes"),
        ("description: Fires.\nmetadata:\n\ta: b", "not valid YAML", "Indent with spaces"),
    ],
)
def test_invalid_yaml_in_a_key_gets_the_fix_for_its_cause(ws, field, why, fix):
    ws.write("s/SKILL.md", f"---\nname: s\n{field}\n---\n")
    [finding] = [f for f in ws.load().findings if f.code == "lenient-yaml"]
    assert why in finding.message and finding.fix.startswith(fix)
