import os
import pty
import signal
import subprocess
import sys

import pytest

from shelfscope import load
from shelfscope.cli.command_table import COMMANDS, JOBS
from tests.helpers import SAMPLE, SHELFSCOPE, eventually, process, tool


def test_render_and_describe_print_what_the_library_gives(cli):
    catalog = load(SAMPLE, mode="review", ceiling=500).catalog
    done = cli("render", "--mode", "review", SAMPLE, "--ceiling", 500)
    assert (done.status, done.out, done.err.count("\n")) == (0, catalog.render(), 1)
    assert cli("describe", "--", "-mail", SAMPLE).out == catalog.describe("mail") + "\n"


@pytest.mark.parametrize(
    ("dialect", "keys"),
    [
        ("anthropic", "name description input_schema"),
        ("openai", "type function"),
        ("openai-responses", "type name description parameters"),
        ("mcp", "name description inputSchema"),
    ],
)
def test_tools_prints_each_dialect(cli, dialect, keys):
    assert [list(t) for t in cli("tools", SAMPLE, "--dialect", dialect, "--mode", "chat").json] == [
        keys.split()
    ] * 5


def test_list_has_a_row_for_a_broken_file_which_never_stops_a_command(ws, cli):
    ws.skill("s", "One. " + "x" * 200)
    ws.write("tools.json", "{")
    done = cli("list", ws, "--json")
    rows = {row["name"]: row for row in done.json}
    assert (done.status, rows["tools.json"]["standing"], "1 error" in done.err) == (
        0,
        "refused",
        True,
    )
    assert [rows["s"][key] for key in ("kind", "standing", "disclosure", "source")] == [
        "skill",
        "hinted",
        "One. " + "x" * 200,
        str(ws / "s/SKILL.md"),
    ]
    assert cli("check", ws).status == 1


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["render", "no/such"], "does not exist"),
        (["render", SAMPLE, "--mode", "wrok"], "work"),
        (["render", SAMPLE, "--ceiling", "9"], "163"),
        (["render", SAMPLE, "--building", "x"], "city"),
        (["call", "x", "--run", "7"], "UUID"),
        (["call", "x", "--seq", "-1"], "whole number"),
        (["diff"], "OLD"),
        (["rendr"], "shelfscope render"),
        ([SAMPLE], "not a terminal"),
    ],
)
def test_bad_usage_exits_2_with_a_next_step(cli, args, says):
    done = cli(*args)
    assert (done.status, done.out, says in done.err) == (2, "", True)


def test_a_broken_configuration_exits_2_and_is_a_finding_in_json(ws, cli):
    ws.config("\nnope = 1")
    done = cli("check", ws, "--json")
    assert (done.status, [(f["code"], f["line"]) for f in done.json]) == (2, [("bad-config", 2)])


def test_help_names_every_command_and_version_prints_one(cli):
    assert all(
        f"  {name} " in cli("--help").out and "example" in cli(name, "--help").out
        for name in COMMANDS
    )
    assert cli("--version").out.startswith("shelfscope 0.")


def test_a_pipe_gets_exact_bytes_in_any_locale_and_a_terminal_gets_no_controls(ws):
    ws.skill("café", '"Red \\e[31m \\u202e 书"')
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert process("render", ws, env=ascii_locale).out == ws.load().catalog.render()
    assert process("list", ws, "--json").json[-1]["disclosure"] == "Red \x1b[31m \u202e 书"
    for args in (["render"], ["describe", "café"], ["hosts"]):
        master, slave = pty.openpty()
        subprocess.run([*SHELFSCOPE, *args, ws], stdout=slave, stderr=slave, check=True)
        # A terminal hands over its text in pieces, so read as far as a mark of our own.
        os.write(slave, b"<end>")
        with open(master, "rb", 0) as terminal, open(slave, "wb"):
            data = b""
            while not data.endswith(b"<end>"):
                data += terminal.read(65536)
        shown = data.decode()
        assert "\x1b" not in shown and "\u202e" not in shown and "café" in shown


def test_a_closed_pipe_and_ctrl_c_end_quietly(ws):
    ws.write("tools.json", [tool(f"t{n}") for n in range(2000)])
    ws.server()
    with subprocess.Popen(
        [*SHELFSCOPE, "list", ws, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as ours:
        ours.stdout.close()
        assert ours.stderr.read() == b""
    args = [*SHELFSCOPE, "call", 't_act {"until": "never"}', ws, "--connect"]
    with subprocess.Popen(args, stderr=subprocess.PIPE) as ours:
        eventually(lambda: ws.acts)
        ours.send_signal(signal.SIGINT)
        assert (ours.wait(), ours.stderr.read()) == (130, b"")


def test_render_imports_nothing_heavy_and_writes_nothing(sample):
    before = sorted(sample.path.rglob("*"))
    script = (
        "import sys; from shelfscope.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    loaded = (
        subprocess.run(
            [sys.executable, "-c", script, "render", sample], capture_output=True, text=True
        )
        .stdout.splitlines()[-1]
        .split()
    )
    assert "shelfscope" in loaded and not {
        "textual",
        "mcp",
        "jsonschema",
        "sqlite3",
        "subprocess",
    } & set(loaded)
    assert sorted(sample.path.rglob("*")) == before


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("shelfscope con", "context"),
        ("shelfscope completion z", "zsh"),
        ("shelfscope check --host cod", "codex"),
        ("shelfscope --host gem", "gemini-cli"),
    ],
)
def test_the_shell_completes_commands_and_hosts(cli, tmp_path, line, expected):
    assert "_ARGCOMPLETE" in cli("completion", "bash").out
    asked = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
    process(env=os.environ | asked | {"_ARGCOMPLETE_STDOUT_FILENAME": str(tmp_path / "out")})
    assert (tmp_path / "out").read_text().strip() == expected


def test_the_help_has_every_command_under_one_job():
    assert sorted(name for names in JOBS.values() for name in names) == sorted(COMMANDS)
    assert "what can I cut:\n  trim " in process("--help").out


def test_when_most_entries_overflow_the_rules_that_help_are_named(ws, cli):
    ws.write("t.json", [tool(f"tool_{n}") for n in range(200)])
    ws.config('[[manifest]]\npath = "t.json"\nlabel = "shed"')
    assert all('rules = "0.0.13"' in cli(command, ws).err for command in ("list", "context"))
    assert "are only counted" not in cli("list", ws, "--ceiling", 6000).err
    ws.edit("shelfscope.toml", "[[", '[catalog]\nrules = "0.0.13"\n[[')
    assert "are only counted" not in cli("list", ws).err and "shed" in cli("render", ws).out
