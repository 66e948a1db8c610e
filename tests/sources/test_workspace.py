import pytest

from shelfscope import AxError, Said, SkillAt, load
from tests.helpers import SAMPLE, Folder, codes, entry, standings, tool


def test_with_no_configuration_every_skill_below_counts_but_not_in_tool_folders(ws):
    for folder in ("a", ".claude/skills/b", "a/nested/c", ".git/x", "node_modules/y", "env/z"):
        ws.skill(folder)
    ws.write("env/pyvenv.cfg", "")
    ws.write("notes.md", "Not a skill")
    assert [name for name, _ in standings(ws.load())] == ["a", "b", "c"]
    assert ws.load().catalog.expand("b") == SkillAt(".claude/skills/b/SKILL.md", ".claude/skills/b")
    assert standings(load(ws / "a/SKILL.md")) == [("a", "hinted")]


def test_the_first_path_wins_in_a_shelf_and_the_later_shelf_wins_between_them(ws):
    for folder in ("one/a/s", "one/a-b/s", "two/s"):
        ws.skill(folder, folder)
    assert entry(load(ws / "one"), "s").disclosure == "one/a-b/s"
    snapshot = load(ws / "one", ws / "two")
    assert entry(snapshot, "s").disclosure == "two/s"
    assert [
        "two/s/SKILL.md" in e.cause.reason for e in snapshot.entries if e.standing == "shadowed"
    ] == [True] * 2


def test_shelves_outside_are_carried_and_loose_files_are_skills(ws, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    text = Folder(tmp_path / "home-shelf").skill("far").read_text()
    ws.write("shelf/loose.md", "---\ndescription: Loose.\n---\n")
    ws.write("shelf/README.md", "About")
    ws.skill("shelf/pkg")
    ws.write("shelf/pkg/notes.md", "Notes")
    ws.skill("elsewhere/ignored")
    ws.config('[[shelf]]\npath = "~/home-shelf"\n[[shelf]]\npath = "shelf"\n')
    snapshot = ws.load()
    assert ([name for name, _ in standings(snapshot)], codes(snapshot)) == (
        ["far", "loose", "pkg"],
        [],
    )
    assert snapshot.catalog.expand("far") == Said(text)
    assert snapshot.catalog.expand("loose") == SkillAt("shelf/loose.md", None)


def test_an_unadmitted_name_changes_no_output(ws):
    def outputs():
        catalog = ws.load().catalog
        return (
            catalog.render(),
            catalog.skill_pins(),
            catalog.describe("secret"),
            catalog.describe("notes"),
            catalog.expand("secret"),
        )

    ws.config('reading_room = ["release-*"]')
    ws.skill("release-notes")
    before = outputs()
    ws.skill("secret", "Secret notes.")
    assert outputs() == before
    assert entry(ws.load(), "secret").standing == "unadmitted"


def test_what_the_configuration_names_and_the_disk_lacks_is_a_finding(ws):
    ws.skill("s/review")
    ws.config(
        'reading_room = ["reveiw"]\n[[shelf]]\npath = "s"\n[[shelf]]\npath = "later"\n'
        '[[manifest]]\npath = "t/*.json"\n'
    )
    found = ws.load().findings
    assert [(f.code, f.line) for f in found] == [
        ("missing-manifest", 6),
        ("not-on-a-shelf", 1),
        ("missing-shelf", 4),
    ]
    assert "'review'" in found[1].fix


@pytest.mark.parametrize(
    "pattern",
    ["defs/*/a.json", "defs/**/*.json", "./defs", "../ws/defs/x/a.json", "{root}/defs/*/*.json"],
)
def test_a_manifest_path_may_be_a_pattern_or_a_folder(ws, pattern):
    ws.write("defs/x/a.json", [tool("t")])
    ws.config(f"[[manifest]]\npath = '{pattern.format(root=ws)}'")
    assert ws.load().catalog.tool("t")


def test_catalog_settings_and_modes_reach_the_text(ws):
    ws.skill("s", "Sorts seeds.")
    ws.write("tools.json", [tool("git_log")])
    ws.config(
        '\ufeff[catalog]\r\nheader = "H"\r\nindex_header = "I"\r\nhint_bytes = 4\r\n'
        '[catalog.dev]\r\ndisclosure = "D"\r\n[mode.r]\r\ndisclosure = "R"\r\n'
        'core = ["git_*", "call", "describe", "read"]\r\n'
    )
    assert ws.load(mode="r").catalog.render() == "H\n- mode:r: R\n- dev: D\nI\n- skill s: Sort\n"


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("[catalog]\n\ncieling = 2000", 3, "`ceiling`"),
        ("[[shelves]]\npath = 'x'", 1, "`shelf`"),
        ("[[shelf]]\npath = 'a'\n[[shelf]]\npth = 'b'", 4, "`path`"),
        ("[shelf]\npath = 'x'", 1, "[[shelf]]"),
        ("[catalog]\nceiling = '1024'", 2, "without quotes"),
        ("[catalog]\nceiling = 10", 2, "163"),
        ("[catalog]\nranking = 'best'", 2, "bm25"),
        ("[catalog]\nreading_room = []", 2, "above the first"),
        ("[mode.x]\ncore = 'read'", 2, "list"),
        ("[[mcp]]\nlabel = 'x'", 1, "command"),
        ("\n[catalog\n", 2, "TOML"),
        ('[[shelf]]\npath = "C:\\Users"', 2, "single quotes"),
    ],
)
def test_a_broken_configuration_names_its_line_and_the_fix(ws, text, line, says):
    ws.config(text)
    with pytest.raises(AxError) as refusal:
        ws.load()
    assert f"shelfscope.toml:{line}:" in refusal.value.subject
    assert says in refusal.value.recovery


@pytest.fixture
def city(ws, tmp_path):
    Folder(tmp_path / "far").skill("carried")
    ws.write(
        ".sprawling/CONFIG.toml",
        f"model = 'x'\n[skills]\nshelves = ['{tmp_path}/far']\n[[mcp]]\nlabel = 'city'\n"
        "command = 'x'\nother = 1\n",
    )
    ws.write(".sprawling/library/general/notes.md", "# City notes\n")
    ws.write(".sprawling/library/general/plan.md", "# City plan\n")
    ws.write("lab/.sprawling/skills/own/plan.md", "# Lab plan\n")
    ws.write(
        "lab/.sprawling/RULES.toml", "other = 1\nreading_room = ['plan', 'carried', 'ghost']\n"
    )
    ws.write("lab/.sprawling/CONFIG.toml", "[[mcp]]\nlabel = 'lab'\nurl = 'http://127.0.0.1:1'\n")
    ws.skill("shop/not-on-a-shelf")
    return ws


def test_a_city_opens_on_its_first_building_with_the_runtimes_rules(city):
    snapshot = city.load()
    assert snapshot.catalog.render().endswith("- skill carried: ---\n- skill plan: Lab plan\n")
    assert standings(snapshot)[1:] == [
        ("notes", "unadmitted"),
        ("plan", "hinted"),
        ("plan", "shadowed"),
    ]
    assert {"disclosed-as-dashes", "not-on-a-shelf", "city-tools"} <= set(codes(snapshot))
    assert (list(snapshot.plan.servers), snapshot.catalog.settings.ranking) == (["lab"], "keywords")
    assert load(city / "lab").catalog.render() == snapshot.catalog.render()


def test_a_building_with_no_rules_admits_no_skill_and_takes_the_citys_servers(city):
    snapshot = city.load(building="shop")
    assert {standing for _, standing in standings(snapshot)} == {"unadmitted"}
    assert list(snapshot.plan.servers) == ["city"]
    with pytest.raises(AxError, match="lab, shop"):
        city.load(building="nowhere")


def test_the_sample_shows_every_standing_that_is_not_a_fault():
    assert {e.standing for e in load(SAMPLE).entries} == {
        "core",
        "hinted",
        "bare",
        "overflow",
        "unadmitted",
        "shadowed",
    }


def test_a_folder_whose_name_only_starts_like_the_workspaces_is_outside_it(ws, tmp_path):
    Folder(tmp_path / "wsx").skill("far")
    ws.config("[[shelf]]\npath = '../wsx'")
    assert isinstance(ws.load().catalog.expand("far"), Said)
