"""A diff starts with the changed words and their place, and ends with the sizes."""

import shutil

import pytest

from shelfscope.analysis.changes.change import Change, Move
from shelfscope.analysis.changes.comparison import Comparison
from shelfscope.analysis.changes.places import Place, edited_lines
from shelfscope.analysis.changes.word_diff import word_diff
from shelfscope.sources.entries import Status


def titles(text):
    return [line.removeprefix("## ") for line in text.splitlines() if line.startswith("## ")]


@pytest.fixture
def diff_of(ws, cli, tmp_path):
    """Copies the workspace, makes the edits in it, and gives the diff of the two."""

    def diff(*edits, args=()):
        before = shutil.copytree(ws, tmp_path / "before", dirs_exist_ok=True)
        for edit in edits:
            ws.edit(*edit)
        return cli("diff", before, ws, *args)

    return diff


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_edit_comes_first_then_its_effects_then_the_sizes(sample, cli, tmp_path, form):
    before = shutil.copytree(sample, tmp_path / "before")
    sample.edit("skills/api-review/SKILL.md", "for breaks.", "for anything that breaks clients.")
    out = cli("diff", before, sample, "--format", form).out
    marks = ["api-review/SKILL.md:3", "anything that", "Knock-on", "each turn", "Compared for"]
    assert sorted(marks, key=out.index) == marks
    assert "(+0)" not in out and "changed byte" not in out


def test_a_line_is_counted_in_the_file_and_long_text_before_the_edit_is_cut(ws, diff_of):
    rules = ["", "", "Be kind.", "word " * 900 + "Fire at dusk.", *"abcdef", "Be kind.", "Sweep."]
    ws.write("CLAUDE.md", "\n".join(rules))
    out = diff_of(("CLAUDE.md", "dusk", "dawn"), ("CLAUDE.md", "Sweep", "Mop")).out
    assert titles(out) == ["CLAUDE.md:4 (also line 12) (Claude Code)", "Size (Claude Code)"]
    assert out.index("[-dusk-]{+dawn+}") < 240


def test_a_skills_description_and_body_each_have_their_line(ws, diff_of):
    file = ".claude/skills/fire/SKILL.md"
    ws.write(file, "---\nname: fire\ndescription: Fires the kiln.\n---\n\nLoad it.\nWait a day.\n")
    out = diff_of((file, "the kiln", "the oven"), (file, "a day", "an hour")).out
    assert titles(out)[:2] == [
        f"{file}:3 · skill fire (Claude Code)",
        f"{file}:7 · body of skill fire (Claude Code)",
    ]


def test_a_line_that_could_be_in_two_places_is_not_guessed():
    pieces = word_diff("Say yes to it.\n", "Say no to it.\n")
    assert edited_lines(pieces, "x\nSay no to it.\n") == (2,)
    assert edited_lines(pieces, "Say no to it.\nSay no to it.\n") == ()
    assert edited_lines(word_diff("a\nb\nc\n", "a\nc\n"), "top\na\nc\n") == (3,)
    assert str(Place("rules.md")) == "rules.md"


def test_hosts_that_the_user_does_not_use_are_not_printed(ws, home, diff_of):
    home.write(".claude/settings.json", {})
    ws.write("AGENTS.md", "Be brief.\n")
    ws.write("CLAUDE.md", "@AGENTS.md\n")
    out = diff_of(("AGENTS.md", "brief", "kind")).out
    assert titles(out) == ["AGENTS.md:1 (Claude Code)", "Size (Claude Code)"]
    assert "Codex" not in out and "OpenCode" not in out


def test_an_edit_that_only_unused_hosts_read_is_still_shown_and_fails(ws, home, diff_of):
    home.write(".claude/settings.json", {})
    ws.write("CLAUDE.md", "Be kind.\n")
    ws.skill(".agents/skills/fire", "Fires the kiln.")
    done = diff_of((".agents/skills/fire/SKILL.md", "kiln", "oven"), args=["--exit-code"])
    (title,) = titles(done.out)
    assert title.startswith(".agents/skills/fire/SKILL.md:3 · ")
    assert title.endswith("(for hosts that you do not use)")
    assert (done.status, "Codex" in done.out) == (1, False)


def test_an_entry_that_another_pushes_out_is_no_edit(ws, home, cli, tmp_path):
    home.write(".claude/settings.json", {})
    for n in range(60):
        ws.skill(f".claude/skills/glaze-{n:02}", f"Mixes glaze number {n}. " * 20)
    before = shutil.copytree(ws, tmp_path / "before")
    ws.edit(".claude/skills/glaze-00/SKILL.md", "description: ", "description: " + "Slowly. " * 60)
    found = titles(cli("diff", before, ws).out)
    assert found[0].startswith(".claude/skills/glaze-00/SKILL.md:3")
    assert found[1].startswith("Knock-on effects")


def test_an_unused_host_is_named_if_nothing_else_would_be_shown():
    same = Change((), {}, (0, 0), (0, 0))
    moved = Change((Move("fire", "skill", Status.WHOLE, Status.CUT, False),), {}, (0, 0), (0, 0))
    changes = {"claude-code": same, "codex": moved}
    text = Comparison(same, changes, unused_hosts=frozenset({"codex"})).text()
    assert text == "## States (Codex)\nskill fire: in full → cut\n"


def test_context_names_the_catalogs_states_as_the_app_does(sample, cli):
    lines = cli("context", sample).out.splitlines()
    assert {"one line 16", "only counted 8", "not allowed 1", "replaced 1"} <= set(lines)


def test_deleting_one_of_two_equal_copies_blames_no_other_file(ws, cli, tmp_path):
    for folder in (".claude", ".agents"):
        ws.write(
            f"{folder}/skills/fire/SKILL.md", "---\nname: fire\ndescription: Fires.\n---\nKiln."
        )
    before = shutil.copytree(ws, tmp_path / "before")
    shutil.rmtree(ws / ".agents/skills/fire")
    for host in ("opencode", "codex"):
        assert "Kiln" not in cli("diff", before, ws, "--host", host).out
    (move,) = cli("diff", before, ws, "--host", "gemini-cli", "--json").json["standings"]
    assert (move["old"], move["new"]) == ("whole", "left out")


def test_a_skill_that_was_moved_has_one_change_of_state(ws, cli, tmp_path):
    ws.skill(".claude/skills/group/fire")
    before = shutil.copytree(ws, tmp_path / "before")
    (ws / ".claude/skills/group/fire").rename(ws / ".claude/skills/fire")
    out = cli("diff", before, ws, "--host", "claude-code").out
    assert "skill fire: left out → in full" in out and "absent" not in out
