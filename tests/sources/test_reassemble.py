"""A Snapshot that is made from the one before it equals one that is made afresh."""

from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.analysis.advice.standings import Shortfalls
from shelfscope.analysis.changes.compare import compare
from shelfscope.sources.assemble import assemble
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.reassemble import reassemble
from shelfscope.sources.snapshot import Options
from shelfscope.sources.workspace import read_workspace
from tests.helpers import Folder, tool

names = st.sampled_from(["a", "b", "c", "edit", "kiln", "Z", "é", "dev", "read"])
texts = st.sampled_from(["Short.", "A much longer way to say what it does", "No\xa0break", ""])
skill_saves = st.tuples(st.sampled_from(["one", "two"]), names, st.none() | texts)
manifest_saves = st.tuples(
    st.sampled_from(["x", "y"]), st.lists(st.tuples(names, texts), max_size=3)
)
configs = st.sampled_from(
    ["", 'reading_room = ["a", "k*"]', '[[shelf]]\npath = "one"\ncarried = true']
)


def save(ws, change):
    if len(change) == 2:
        return ws.write(f"tools/{change[0]}.json", [tool(*row) for row in change[1]])
    shelf, name, text = change
    file = ws.write(f"{shelf}/{name}/SKILL.md", f"---\nname: {name}\ndescription: {text}\n---\n")
    if text is None:
        file.unlink()
    return file


def seen(snapshot):
    view = snapshot.view
    expansions = [view.expand(entry.name) for entry in snapshot.entries]
    told = view.render(), view.listed, view.tool_defs(), view.skill_pins(), expansions
    return snapshot.entries, set(snapshot.findings), snapshot.admitted_bytes, told


@given(configs, st.lists(skill_saves | manifest_saves, max_size=12))
@settings(max_examples=200)
def test_after_any_saves_it_equals_a_fresh_one(tmp_path_factory, config, changes):
    ws = Folder(tmp_path_factory.mktemp("saves"))
    ws.config(config)
    for name in ("x", "y"):
        ws.write(f"tools/{name}.json", [])
    cache, options = FileCache(is_watched=True), Options(ceiling=230)
    previous = assemble(read_workspace(cache, [str(ws.path)]), options)
    shortfalls = None
    for change in changes:
        file = save(ws, change)
        cache.refresh(map(str, [file, *file.parents]))
        workspace = read_workspace(cache, [str(ws.path)])
        fresh = assemble(workspace, options)
        made = reassemble(previous, workspace) or fresh
        assert seen(made) == seen(fresh)
        assert compare(previous, made) == compare(previous, fresh)
        shortfalls = Shortfalls(made, shortfalls)
        assert [*map(shortfalls.of, made.entries)] == [*map(Shortfalls(fresh).of, made.entries)]
        previous = made


def test_an_ordinary_save_takes_the_quick_way(ws):
    ws.skill("kiln")
    previous = ws.load()
    ws.skill("kiln", "Fires it.")
    assert "kiln: Fires it" in reassemble(previous, ws.load().workspace).view.render()
