"""The rules of sprawling 0.0.13."""

import pytest

from shelfscope import AxError
from shelfscope.catalog.index import Listed
from shelfscope.catalog.namespaces import INDEX_HEADER, Find, Namespaces
from tests.helpers import codes, ledger, standings, tool, with_a


@pytest.fixture
def city(ws):
    ws.write(".sprawling/library/craft/glaze.md", "Mix a glaze.\n")
    ws.write("shop/.sprawling/RULES.toml", 'reading_room = ["glaze"]')
    heat = with_a({"description": "Degrees of heat"})
    ws.write(
        "kiln.json", [tool("fire", schema=heat), tool("fire_log"), tool("refire"), tool("cool")]
    )
    ws.config('[[manifest]]\npath = "kiln.json"\nlabel = "kiln"')
    return ws


def test_the_index_has_a_line_for_each_namespace_and_the_building_has_the_last_word(city):
    city.write(".sprawling/CONFIG.toml", '[catalog.tools]\nkiln_fire = "off"\nkiln_cool = "off"')
    city.write("shop/.sprawling/CONFIG.toml", '[catalog.tools]\nkiln_cool = "core"\ntool = "off"')
    snapshot = city.load()
    assert len(INDEX_HEADER) + 1 == 177
    assert snapshot.catalog.render().partition(INDEX_HEADER)[2].splitlines()[1:] == [
        "- kiln (2): fire_log, refire",
        "- skill (1): guides that `read` opens",
        "- skill glaze: Mix a glaze",
    ]
    assert [t.name for t in snapshot.catalog.tool_defs()] == ["kiln_cool", "read", "tool"]
    assert ("kiln_fire", "unadmitted") in standings(snapshot, "tool")


def test_the_one_door_finds_lists_and_runs(city, cli):
    city.write(".sprawling/CONFIG.toml", "[catalog]")
    hits = cli("describe", "fire heat", city, "--json").json["hits"]
    assert [(hit["name"], hit["score"]) for hit in hits] == [
        ("kiln_fire", 9),
        ("kiln_fire_log", 4),
        ("kiln_refire", 2),
    ]
    assert (
        "kiln:\n- kiln_cool: " in cli("call", 'tool {"op": "list", "namespace": "kiln"}', city).out
    )
    assert "dry run" in cli("call", 'tool {"op": "run", "name": "kiln_cool"}', city).out
    assert cli("call", 'describe {"name": "x"}', city).status == 1


@pytest.mark.parametrize(
    ("name", "content", "rules", "code"),
    [
        (".sprawling/CONFIG.toml", "format = 1", "0.0.12", "city-tools"),
        (".sprawling/CONFIG.toml", "format = 2", "0.0.13", "newer-city"),
        (".sprawling/CONFIG.toml", "[catalog.skills]", "0.0.13", "newer-city"),
        (".sprawling/library/INDEX.toml", "", "0.0.13", "newer-city"),
        (
            f".sprawling/ledger/ledger-{0:020d}.jsonl",
            ledger(("tool_result", {"shown_bytes": 0})),
            "0.0.13",
            "city-rules",
        ),
        (
            f".sprawling/ledger/ledger-{0:020d}.jsonl",
            ledger(("tool_result", {"result": {"rendered": 0}})),
            "0.0.12",
            "city-tools",
        ),
        ("shelfscope.toml", '[catalog]\nrules = "0.0.13"', "0.0.13", "city-tools"),
    ],
)
def test_the_rules_come_from_the_citys_files_or_a_setting(city, name, content, rules, code):
    city.write(name, content)
    snapshot = city.load()
    assert (snapshot.view.settings.rules, code in codes(snapshot)) == (rules, True)


def test_a_reserved_label_is_refused(city):
    city.write(".sprawling/CONFIG.toml", '[catalog]\n[[mcp]]\nlabel = "web"\ncommand = "x"')
    with pytest.raises(AxError, match=r"CONFIG\.toml:2"):
        city.load()


def test_a_bare_list_gives_namespaces_and_a_namespace_includes_its_core_tools(city, cli):
    city.write(".sprawling/CONFIG.toml", '[catalog.tools]\nkiln_cool = "core"')
    bare = cli("call", 'tool {"op": "list"}', city).out
    assert "- kiln (" in bare and "kiln_fire" not in bare
    assert "kiln_cool" in cli("call", 'tool {"op": "list", "namespace": "kiln"}', city).out


def test_a_long_list_drops_every_hint_and_a_skill_is_found_by_its_label():
    namespaces = Namespaces({})
    tools = [Listed("tool", f"t{n}", "Fires the kiln again.") for n in range(200)]
    assert "Fires" in namespaces.listing(tools[:9], 64) and "Fires" not in namespaces.listing(
        tools, 64
    )
    hits = Find([Listed("skill", "fire", ""), Listed("tool", "refire", "")], namespaces).search(
        "fire", 8
    )
    assert [(hit.entry.label, hit.score) for hit in hits] == [("refire", 2), ("skill fire", 2)]
