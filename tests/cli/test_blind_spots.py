"""False alarms and blind spots of the gate, and text that must stay text."""

import sys

import pytest

from shelfscope.runs.targets import CATALOG_TARGETS
from tests.helpers import tool


def codes(cli, *args):
    return [finding["code"] for finding in cli("check", *args, "--json").json]


def test_yaml_under_tools_is_an_error_only_if_it_looks_like_a_tool(ws, cli):
    ws.write("tests/tools/tape.yaml", "when: a\n---\nwhen: b\n")
    assert cli("check", ws).status == 0
    ws.write("tools/fire.yaml", "name: fire\ndescription: [oops\n")
    assert "bad-yaml" in codes(cli, ws)


def test_a_tracked_file_is_checked_even_if_gitignore_matches_it(ws, cli):
    for name in ("tracked", "ignored"):
        ws.write(f"build/{name}/SKILL.md", "")
    ws.write(".gitignore", "build/\n")
    ws.git("init")
    ws.git("add", "-f", "build/tracked")
    done = cli("check", ws, "--json")
    assert [f["file"] for f in done.json] == [str(ws / "build/tracked/SKILL.md")]
    assert "Not checked: 1 entry" in done.err


@pytest.mark.parametrize(("words", "status"), [(240, 0), (900, 1)])
def test_a_baseline_does_not_excuse_a_finding_that_has_grown_much_worse(ws, cli, words, status):
    ws.skill("mix", "glaze " * 200)
    cli("check", ws, "--write-baseline", ws / "base.json")
    ws.skill("mix", "glaze " * words)
    assert cli("check", ws, "--strict", "--baseline", ws / "base.json").status == status


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("sed -n 1,80p s/mix/SKILL.md", "mix"),
        ("cat s/mix/SKILL.md > /dev/null", "mix"),
        ("sed -i 's/a/b/' s/mix/SKILL.md", None),
        ("cat >> s/mix/SKILL.md <<EOF", None),
        ("echo x | tee s/mix/SKILL.md", None),
        ("apply_patch <<E\n*** Update File: s/mix/SKILL.md", None),
    ],
)
def test_editing_a_skill_through_a_shell_is_not_a_use(command, target):
    assert CATALOG_TARGETS.target("Bash", {"command": command}) == target


@pytest.mark.parametrize(
    ("description", "found"), [("Misc db stuff.", ["vague-description"]), ("Migrate the db.", [])]
)
def test_one_real_word_among_fillers_is_vague(ws, cli, description, found):
    ws.skill("db", description)
    assert codes(cli, ws) == found


def test_annotations_name_their_file_and_sarif_has_githubs_fingerprint(ws, cli, monkeypatch):
    ws.write("a/SKILL.md", "")
    monkeypatch.chdir(ws)
    assert "::a/SKILL.md:1: " in cli("check", "--format", "github").out
    (result,) = cli("check", "--format", "sarif").json["runs"][0]["results"]
    assert result["partialFingerprints"]["primaryLocationLineHash"].endswith(":1")


def test_schemas_that_providers_and_clients_refuse(ws, cli):
    schema = {
        "type": "object",
        "properties": {},
        "required": ["ramp"],
        "additionalProperties": False,
    }
    ws.write("tools.json", [tool("fire", schema=schema, strict=True, outputSchema={"anyOf": [{}]})])
    found = {f["pointer"] for f in cli("check", ws, "--provider", "openai", "--json").json}
    assert found == {"/0/inputSchema/required", "/0/outputSchema"}


def test_check_says_what_it_did_not_read(ws, cli):
    ws.server()
    ws.write("log.jsonl", "")
    said = cli("check", ws).err
    assert all(words in said for words in ("No skill or tool", "1 server", "1 file"))


@pytest.mark.parametrize("command", ["hosts", "list", "diff old", "check --format github --fix"])
def test_no_line_of_ours_is_a_workflow_command(ws, cli, monkeypatch, command):
    ws.write("new/x\n::error::boom/skill.md", "---\nname: x\ndescription: Mixes a glaze.\n---\n")
    ws.skill("new/::error::boom")
    ws.write("old/README.md", "")
    monkeypatch.chdir(ws)
    done = cli(*command.split(), "new")
    assert "boom" in done.out + done.err
    assert not any(
        line.lstrip().startswith("::error::") for line in (done.out + done.err).split("\n")
    )


def test_a_variable_in_a_servers_arguments_is_redacted(ws, cli, monkeypatch):
    monkeypatch.setenv("KILN", "glaze-of-mine")
    server = {
        "command": sys.executable,
        "args": ["-c", "import sys; sys.exit(sys.argv[1])", "${KILN}"],
    }
    ws.write(".mcp.json", {"mcpServers": {"a": server}})
    said = cli("servers", ws, "--connect").err
    assert "‹hidden›" in said and "glaze-of-mine" not in said
