"""`diff --git` reports what a pull request would hold, and nothing of the scratch checkout."""

import pytest

from tests.hosts.real import HOSTS


@pytest.fixture
def repository(ws):
    ws.write(".gitignore", "dist/\n*.local.md\n")
    ws.write(".gitattributes", "* text=auto\n")
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md", "pkg/notes.txt"):
        ws.write(name, "Keep the kiln shut.\n")
    ws.skill(".claude/skills/fire", "Fire the kiln.")
    ws.skill("skills/mix", "Mix a glaze.")
    ws.write("skills/zip/SKILL.md", "---\r\nname: zip\r\ndescription: Zip a file.\r\n---\r\n")
    ws.git("init")
    ws.git("add", ".")
    ws.git("commit", "-m", "x")
    ws.skill("dist/old", "Was built.")
    ws.write("CLAUDE.local.md", "Mine alone.\n")
    return ws


@pytest.mark.parametrize("host", [None, *HOSTS])
@pytest.mark.parametrize("folder", [".", "pkg"])
def test_a_clean_repository_has_no_change(repository, cli, host, folder):
    flags = ["--host", host] if host else []
    done = cli("diff", "--git", "HEAD", repository / folder, "--exit-code", *flags)
    assert done.status == 0, done.out


@pytest.mark.parametrize("host", ["claude-code", "gemini-cli", "opencode"])
def test_the_cost_is_that_of_the_edit_alone(repository, cli, host):
    repository.edit("skills/mix/SKILL.md", "a glaze", "a glaze by weight")
    assert "grows by 10 bytes" in cli("diff", "--git", "HEAD", repository, "--host", host).out


def test_an_ignored_folder_that_is_named_is_new(repository, cli):
    moves = cli("diff", "--git", "HEAD", repository / "dist", "--json").json["standings"]
    assert [(move["name"], move["old"]) for move in moves] == [("old", None)]
