import dataclasses

import pytest

import shelfscope
from shelfscope import (
    CHAT,
    AxError,
    Catalog,
    CatalogEntry,
    CostTier,
    Effect,
    Render,
    Temporal,
    ToolMeta,
)
from tests.helpers import codes, entry, meta, tool, with_a


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("effect", "reed"),
        ("cost_tier", None),
        ("render", []),
        ("temporal", 1),
        ("timeout_ms", -1),
        ("timeout_ms", "5"),
        ("timeout_ms", True),
        ("name", 7),
        ("disclosure", None),
        ("params", "{}"),
    ],
)
def test_tool_meta_names_the_field_that_is_wrong(field, value):
    with pytest.raises(AxError, match=f"`{field}`"):
        dataclasses.replace(meta("t"), **{field: value})


def test_every_public_name_is_there():
    names = {}
    exec("from shelfscope import *", names)
    assert set(shelfscope.__all__) <= names.keys() & set(dir(shelfscope))
    assert (names["Mode"], names["claim"].__name__) == (type(CHAT), "claim")
    assert not hasattr(shelfscope, "Tool")


def test_a_snapshots_fields_cannot_be_set_or_deleted(ws):
    snapshot = ws.load()
    with pytest.raises(dataclasses.FrozenInstanceError):
        snapshot.entries = ()
    with pytest.raises(dataclasses.FrozenInstanceError):
        del snapshot.findings


@pytest.mark.parametrize(
    ("old", "new"),
    [({"a": {}, "b": {}}, {"b": {}, "a": {}}), ({"a": {"const": 1}}, {"a": {"const": True}})],
)
def test_snapshots_differ_if_a_schema_differs_only_as_text(ws, old, new):
    snapshots = []
    for properties in (old, new):
        schema = {"type": "object", "properties": properties}
        ws.write("tools.json", [{"name": "t", "description": "Does.", "inputSchema": schema}])
        snapshots.append(ws.load())
    assert snapshots[0] != snapshots[1]


def test_a_catalog_keeps_every_field_of_a_tool():
    catalog = Catalog()
    catalog.admit_tool(ToolMeta("t", "Does.", {}, "spend", "heavy", 5, "diff", "timestamped"))
    kept = catalog.tool("t")
    assert dataclasses.astuple(kept)[3:] == (
        Effect.SPEND,
        CostTier.HEAVY,
        5,
        Render.DIFF,
        Temporal.TIMESTAMPED,
    )
    assert kept.effect is Effect.SPEND


def test_a_snapshots_catalog_can_be_changed_and_the_snapshot_stays_as_it_was(ws):
    ws.skill("a")
    snapshot = ws.load()
    before = snapshot.view.render()
    snapshot.catalog.admit_skill(CatalogEntry("b", "New.", "b"))
    snapshot.catalog.set_mode(CHAT)
    assert "- skill b: New" in snapshot.catalog.render()
    assert (snapshot.view.render(), snapshot) == (before, ws.load())
    for mapping in (snapshot.plan.modes, snapshot.plan.servers, snapshot.admitted, snapshot.live):
        with pytest.raises(TypeError):
            mapping["x"] = None
    with pytest.raises(AttributeError):
        snapshot.plan.root = "/"


def test_public_values_say_what_they_are(ws):
    ws.skill("a")
    snapshot = ws.load()
    assert repr(snapshot.catalog) == "<Catalog: 3 tools, 1 skill, mode work>"
    assert repr(snapshot).endswith("in the mode work: 4 entries, no findings>")
    assert repr(entry(snapshot, "a")) == f"<Entry skill a: hinted, {ws}/a/SKILL.md:3>"


@pytest.mark.parametrize("name", ["dev", "mode:chat"])
def test_an_entry_that_hides_a_built_in_one_is_a_warning(ws, name):
    ws.skill(name)
    ws.write("tools.json", [tool(name)])
    assert codes(ws.load()).count("hides-built-in") == 2


def test_an_admission_after_a_search_is_found_by_the_next():
    catalog = Catalog()
    catalog.admit_tool(meta("one", "Sorts seeds."))
    assert "Nothing matches" in catalog.describe("glaze")
    catalog.admit_tool(meta("two", "Mixes glaze."))
    assert "- two:" in catalog.describe("glaze")
    catalog.admit_skill(CatalogEntry("three", "Fires glaze.", "three"))
    assert "- skill three:" in catalog.describe("glaze")


def test_a_word_counts_most_in_the_name_and_least_in_the_parameters():
    catalog = Catalog()
    for name, about, parameter in (
        ("zz_kiln", "oven", "heat"),
        ("mm_oven", "kiln", "heat"),
        ("aa_oven", "heat", "kiln"),
    ):
        catalog.admit_tool(meta(name, about, with_a({}, parameter)))
    hits = catalog.look_up("the kiln").hits
    assert [hit.entry.name for hit in hits] == ["zz_kiln", "mm_oven", "aa_oven"]
    # With rows of one length, BM25 gives a word of weight w the share 2.2 w / (w + 1.2).
    shares = [hit.score / hits[1].score for hit in hits]
    assert shares == pytest.approx([2.2 * w / (w + 1.2) for w in (2, 1, 0.5)])
