import json

from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.analysis.advice.standings import Shortfalls
from shelfscope.analysis.changes.compare import compare
from shelfscope.analysis.changes.word_diff import diff_lines, word_diff
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.dialects import in_dialect
from shelfscope.sources.assemble import assemble
from shelfscope.sources.snapshot import Options
from tests.helpers import SAMPLE, Folder, entry, tool


def prompt(snapshot):
    tools = json.dumps(
        [in_dialect(t) for t in snapshot.catalog.tool_defs()],
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return (tools + snapshot.catalog.render()).encode()


def test_a_longer_hint_shows_its_knock_on_effects_and_the_first_changed_byte(sample):
    old = sample.load()
    sample.edit(
        "skills/api-review/SKILL.md", "for breaks.", "for anything that breaks old clients."
    )
    new = sample.load()
    change = compare(catalog_context(old), catalog_context(new))
    assert change.edited == ("skill api-review",)
    assert [pin.name for pin in change.pins] == ["api-review"]
    assert change.standings and all(move.knock_on for move in change.standings)
    at = change.cache.first_changed_byte
    assert prompt(old)[:at] == prompt(new)[:at] and prompt(old)[at] != prompt(new)[at]
    assert at + change.cache.bytes_after == len(prompt(new))
    assert ("new", "anything that ") in change.parts["Resident segment"]


def test_an_edit_to_a_body_changes_a_pin_and_never_reaches_the_prompt(sample, cli):
    sample.edit("skills/deploy/SKILL.md", "ten minutes", "an hour")
    done = cli("diff", SAMPLE, sample, "--json", "--exit-code")
    assert (done.status, done.json["first_changed_byte"], done.json["standings"]) == (1, None, [])
    assert [pin["name"] for pin in done.json["pins"]] == ["deploy"]
    assert "never reaches the prompt" in cli("diff", SAMPLE, sample).out
    assert (
        cli("diff", SAMPLE, sample).status == cli("diff", SAMPLE, SAMPLE, "--exit-code").status == 0
    )


def test_an_edit_to_a_core_tool_shows_in_tool_defs(sample, cli):
    sample.edit("tools/workspace.json", "Show the branch", "Print the branch")
    assert "[-Show-]{+Print+} the branch" in cli("diff", SAMPLE, sample).out


@given(
    *[
        st.lists(st.sampled_from(["a", "b", " ", ": ", "- "])).map(
            lambda parts: "x: " + "".join(parts) + "\n"
        )
    ]
    * 2
)
def test_a_word_diff_holds_both_texts(old, new):
    pieces = word_diff(old, new)
    for text, other in ((old, "new"), (new, "old")):
        assert "".join(part for kind, part in pieces if kind != other) == (
            text if old != new else ""
        )


def test_diff_against_git_leaves_the_work_tree_and_sees_shelves_outside(ws, cli, tmp_path):
    Folder(tmp_path / "outside").skill("far")
    ws.write(
        "agent/shelfscope.toml", "[[shelf]]\npath = '../shelf'\n[[shelf]]\npath = '../../outside'\n"
    )
    ws.write(".gitattributes", "shelf export-ignore\n")
    ws.skill("shelf/old")
    ws.git("init")
    ws.git("add", ".")
    ws.git("commit", "-m", "x")
    ws.skill("shelf/new")
    before = ws.git("status", "--porcelain"), (ws / ".git/index").read_bytes()
    moves = cli("diff", "--git", "HEAD", ws / "agent", "--json").json["standings"]
    assert [(m["name"], m["kind"], m["old"], m["new"]) for m in moves] == [
        ("new", "skill", None, "hinted")
    ]
    assert (ws / ".git/index").read_bytes() == before[1]
    assert ws.git("status", "--porcelain") == before[0]
    assert cli("diff", "--git", "HEAD", ws / "shelf/new", "--exit-code").status == 1
    assert cli("diff", "--git", "nope", ws).status == 2


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(1, 70)), min_size=2, max_size=7),
    st.integers(163, 300),
)
def test_the_bytes_lacking_are_the_least_that_the_packer_needs(ws, sizes, ceiling):
    ws.write(
        "tools.json",
        [tool(f"t{n}" + "x" * name, "d" * about) for n, (name, about) in enumerate(sizes)],
    )
    snapshot = ws.load(ceiling=ceiling)
    for each in snapshot.entries:
        if lack := Shortfalls(snapshot).of(each):
            better = {"hinted"} if each.standing == "bare" else {"hinted", "bare"}
            raised = (
                assemble(snapshot.workspace, Options("work", ceiling + n)) for n in range(1000)
            )
            assert lack.lacking == next(
                n for n, s in enumerate(raised) if entry(s, each.name).standing in better
            )


def test_the_reason_names_the_largest_earlier_entries(cli):
    rows = {row["name"]: row for row in cli("list", SAMPLE, "--json").json}
    assert "skill changelog 84 B, calendar_add 81 B" in rows["deploy"]["why"]


def test_a_diff_as_lines_has_each_edited_line_twice():
    lines = diff_lines(word_diff("a\nfire it slowly\n\nz", "a\nfire it fast\nz\nnew\n"))
    old, new = ([x.text for x in lines if x.sign != sign] for sign in "+-")
    assert (old, new) == (["a", "fire it slowly", "", "z"], ["a", "fire it fast", "z", "new"])
    assert [line.sign for line in diff_lines([("new", "x"), ("same", "\n")])] == ["-", "+"]
    assert [line.sign for line in diff_lines([("new", "x")])] == ["+"]
