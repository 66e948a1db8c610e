import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope import CHAT, WORK, AxError, Catalog, CatalogEntry, Mode, Said, SkillAt, ToolCall
from shelfscope.catalog.catalog import Settings
from shelfscope.catalog.index import INDEX_HEADER, hint
from tests.helpers import meta

letters = st.characters(exclude_categories=["C", "Z"], exclude_characters="{")
names = st.text(letters, min_size=1, max_size=30) | st.sampled_from(WORK.core)
disclosures = st.text(max_size=120).filter(str.strip)
entries = st.dictionaries(st.tuples(st.booleans(), names), disclosures, max_size=40)


def build(items, ceiling=1024):
    catalog = Catalog(Settings(ceiling=ceiling))
    catalog.set_mode(WORK)
    for (is_tool, name), disclosure in items:
        if is_tool:
            catalog.admit_tool(meta(name, disclosure))
        else:
            catalog.admit_skill(CatalogEntry(name, disclosure, f"{name}/SKILL.md", "00"))
    return catalog


@given(entries, st.integers(163, 2000))
def test_the_index_keeps_its_ceiling_and_accounts_for_every_dormant_entry(items, ceiling):
    index = build(items.items(), ceiling).render().split("\n", 3)[3]
    lines = index.split("\n")[:-1]
    listed = [line for line in lines if line.startswith("- ")]
    more = sum(int(line.split()[0]) for line in lines if line.startswith("+"))
    assert len(index.encode()) <= ceiling
    assert len(listed) + more == sum(not (tool and name in WORK.core) for tool, name in items)
    assert not any(
        line == f"- {n}" or line.startswith(f"- {n}: ") for line in listed for n in WORK.core
    )


@given(entries, st.randoms())
def test_the_order_of_admission_changes_no_byte(items, rng):
    a, b = build(items.items()), build(rng.sample(list(items.items()), len(items)))
    assert (a.render(), a.tool_defs(), a.skill_pins()) == (
        b.render(),
        b.tool_defs(),
        b.skill_pins(),
    )
    assert a.describe("a b c") == b.describe("a b c")


def test_the_default_index_header_is_155_bytes():
    assert len(INDEX_HEADER.encode()) + 1 == 155


def test_a_short_hint_can_follow_a_bare_line_and_overflow_ends_the_list():
    items = [
        ((True, "a"), "x" * 60),
        ((True, "b"), "Hi"),
        ((True, "c" * 20), "x"),
        ((True, "d"), "x"),
    ]
    assert build(items, 155 + 8 + 20).render().endswith("\n- a\n- b: Hi\n+2 more\n")


def test_the_index_is_absent_when_nothing_is_dormant():
    assert len(build([((True, "read"), "Reads.")]).render().splitlines()) == 3


@pytest.mark.parametrize(
    ("disclosure", "expected"),
    [
        ("\n  \n One. Two.", "One"),
        ("Wait...", "Wait"),
        ("v1.2 is out.\r\nMore", "v1.2 is out"),
        ("书" * 30, "书" * 21),
    ],
)
def test_the_hint_is_the_first_sentence_cut_on_a_character(disclosure, expected):
    assert hint(disclosure, 64) == expected


@pytest.mark.parametrize(
    "admit",
    [
        lambda c: c.admit_tool(meta("taken")),
        lambda c: c.admit_tool(meta("new", " \n")),
        lambda c: c.admit_tool(meta("a{b")),
        lambda c: c.admit_tool(meta("a\x1bb")),
        lambda c: c.admit_skill(CatalogEntry(" ", "x", "")),
        lambda c: c.admit_skill(CatalogEntry("a\nb", "x", "")),
        lambda c: c.admit_carried_skill(CatalogEntry("taken", "x", "text")),
    ],
)
def test_a_refused_admission_changes_nothing(admit):
    catalog = build([((True, "taken"), "A tool."), ((False, "taken"), "A skill.")])
    before = catalog.render(), catalog.expand("taken")
    with pytest.raises(AxError) as refusal:
        admit(catalog)
    assert refusal.value.code == "E_INVALID_ARGS"
    assert (catalog.render(), catalog.expand("taken")) == before


def test_changing_a_value_after_admitting_or_getting_it_changes_nothing():
    catalog, params = Catalog(), {"type": "object"}
    catalog.admit_tool(meta("read", params=params))
    catalog.set_mode(CHAT)
    params["required"] = ["x"]
    catalog.tool_defs()[0].input_schema.clear()
    assert catalog.tool_defs()[0].input_schema == {"type": "object"}


def test_the_mode_picks_the_core_and_only_it_shows():
    catalog = Catalog()
    for name in ("read", "edit", "git_log"):
        catalog.admit_tool(meta(name))
    assert (catalog.tool_defs(), "mode:" in catalog.render()) == ([], False)
    for mode, core in [
        (CHAT, ["read"]),
        (WORK, ["edit", "read"]),
        (Mode("m", "M.", "T", ["git_*"]), ["git_log"]),
    ]:
        catalog.set_mode(mode)
        assert [tool.name for tool in catalog.tool_defs()] == core
        assert catalog.render().count("- mode:") == 1
        assert catalog.expand(f"mode:{mode.name}") == Said(mode.text)
    assert catalog.expand("mode:chat") is None


def test_kept_and_carried_skills_expand_differently_and_only_hashes_are_pins():
    catalog = Catalog()
    catalog.admit_skill(CatalogEntry("kept", "K.", "s/kept/SKILL.md", "ab", "s/kept"))
    catalog.admit_carried_skill(CatalogEntry("carried", "C.", "s/looks/like/a/path"))
    assert catalog.expand("kept") == SkillAt("s/kept/SKILL.md", "s/kept")
    assert catalog.expand("carried") == Said("s/looks/like/a/path")
    assert catalog.skill_pins() == [("kept", "ab")]


def test_describe_answers_a_name_in_full_but_never_with_a_body():
    catalog = build([((True, "x"), "Tool. Whole text."), ((True, "read"), "R.")])
    catalog.admit_carried_skill(CatalogEntry("x", "Skill. All of it.", "THE BODY"))
    assert all(
        part in catalog.describe(" x\n")
        for part in ("Tool. Whole text.", '{"type":"object"}', "`call`")
    )
    assert "directly" in catalog.describe("read")
    assert "Skill. All of it." in catalog.describe("skill x")
    assert "THE BODY" not in catalog.describe("skill x")
    assert catalog.describe("mode:work") == WORK.text
    assert catalog.describe("zzzz").count("\n") == 0


@pytest.mark.parametrize(
    "args",
    [
        {},
        [],
        {"name": 3},
        {"name": "t", "args": []},
        {"name": "t", "args": None},
        {"name": "call"},
        {"name": "s"},
    ],
)
def test_resolve_call_refuses(args):
    catalog = build([((True, "t"), "T."), ((True, "call"), "C."), ((False, "s"), "S.")])
    with pytest.raises(AxError, match="E_INVALID_ARGS"):
        catalog.resolve_call(ToolCall("c1", "call", args))


def test_resolve_call_keeps_the_outer_id_and_suggests_close_names():
    catalog = build([((True, "mail_send"), "T.")])
    assert catalog.resolve_call(ToolCall("c1", "call", {"name": "mail_send"})) == ToolCall(
        "c1", "mail_send", {}
    )
    with pytest.raises(AxError) as refusal:
        catalog.resolve_call(ToolCall("c1", "call", {"name": "mail_sned"}))
    assert refusal.value.nearby == ("mail_send",)
