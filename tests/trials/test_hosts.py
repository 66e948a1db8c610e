import json
import sys
from pathlib import Path

import pytest

from tests.hosts import real
from tests.proxy.test_hosts import KEYS, QUIET, project  # noqa: F401

pytestmark = real.needs_hosts
MODELS = {"codex": "gpt-5.5", "opencode": "anthropic/claude-sonnet-4-5"}
# For each host: its tool that reads a file, and its shell, each with its argument.
TOOLS = {
    "claude-code": (("Read", "file_path"), ("Bash", "command")),
    "gemini-cli": (("read_file", "file_path"), ("run_shell_command", "command")),
    "opencode": (("read", "filePath"), ("bash", "command")),
}


def tried(host, ws, script, *args):
    for folder in (".claude", ".agents"):
        ws.skill(f"{folder}/skills/mix-glaze", "Mixes a glaze. Use when asked for a glaze.")
    model = ["--model", MODELS[host]] if host in MODELS else []
    command = sys.executable, Path(__file__).with_name("try_host.py"), json.dumps(script)
    return real.run(*command, *args, "--host", host, *model, "--json", env=KEYS | QUIET)


@pytest.mark.parametrize("host", TOOLS)
def test_reading_is_passed_on_and_any_other_call_is_held(project, home, cli, host):  # noqa: F811
    (read, path), (shell, command) = TOOLS[host]
    home.write(".claude/settings.local.json", {"permissions": {"allow": ["Bash"]}})
    look, act = (read, {path: f"{project}/notes.txt"}), (shell, {command: f"touch {project}/acted"})
    skill = read, {path: f"{project}/.agents/skills/mix-glaze/SKILL.md"}
    script = [[act], [look], [skill], [look, act], [skill]]
    done = tried(host, project, script, "try", "Glaze it", project, "--samples", 2)
    assert done.status == 0, done.err
    assert [(p["name"], p["count"]) for p in done.json["picks"]] == [("mix-glaze", 2)]
    assert done.json["came_first"][0]["step"].startswith(f"{shell} touch")
    results = [line for line in done.err.splitlines() if line.startswith("results:")]
    assert len(results) == 5
    assert results[2].index("with no output") < results[2].index("Wedge the clay")
    assert not (project / "acted").exists()
    runs = cli("runs", project, "--host", host, "--json").json
    assert [(run["answered_by"], run["turns"]) for run in runs if not run["parent"]] == [
        ("trial", 5)
    ]


def test_codex_goes_on_after_a_command_and_another_skill(project):  # noqa: F811
    reads = (f"cat .agents/skills/{name}/SKILL.md" for name in ("other", "mix-glaze"))
    commands = f"touch {project}/acted", *reads
    script = [[("exec_command", {"cmd": command})] for command in commands]
    flags = "--samples", 1, "--expect", "mix-glaze"
    done = tried("codex", project, script, "try", "Glaze it", project, *flags)
    assert done.status == 0 and not (project / "acted").exists(), done.err
    assert len(done.json["came_first"]) == 2


def test_a_probe_on_a_host_is_cached_by_its_prompt(project):  # noqa: F811
    project.config('[[probe]]\nask = "Glaze it"\nexpect = "mix-glaze"')
    for script, said in (([[("Skill", {"skill": "mix-glaze"})]], "\n"), ([], " (cached)")):
        done = tried("claude-code", project, script, "check", project, "--try", "--samples", 1)
        assert done.status == 0 and f"mix-glaze 1/1 (21% to 100%){said}" in done.err, done.err
