"""Records that the real hosts write, with tokens and outcomes that a script chose."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hosts import real

pytestmark = real.needs_hosts


@pytest.mark.parametrize("host", real.HOSTS)
def test_a_real_hosts_run_is_found_with_its_tokens_outcomes_and_cache_break(
    host, ws, cli, tmp_path
):
    ws.write("notes.txt", "hello\n")
    ws.git("init")
    (tmp_path / "gemini").mkdir()
    script = Path(real.__file__).with_name("scripted_run.py")
    done = real.run(sys.executable, script, host, ws, tmp_path / "gemini")
    assert done.status == 0, done.err
    env = {"GEMINI_CLI_HOME": str(tmp_path / "gemini")}
    (run,) = real.shelfscope("runs", ws, "--host", host, "--json", env=env).json
    assert run["tokens"] == {"input": 9400, "output": 27, "cache_read": 9000, "cache_write": 0}
    shown = real.shelfscope("show", run["run"], ws, "--host", host, "--json", env=env).json
    first, second = shown["turns"]
    assert [call["outcome"] for call in first["calls"]] == ["ok", "failed"]
    assert (first["cache_break"], second["cache_break"]["tokens"] >= 9000) == (None, True)
    assert (
        real.shelfscope("runs", tmp_path / "gemini", "--host", host, "--json", env=env).json == []
    )


def test_totals_agree_with_ccusage(ws, tmp_path):
    ws.write("notes.txt", "hello\n")
    script = Path(real.__file__).with_name("scripted_run.py")
    assert real.run(sys.executable, script, "claude-code", ws, tmp_path).status == 0
    command = real.isolated(real.ccusage(), "claude", "session", "--offline", "--json")
    printed = subprocess.run(command, env=real.environment(), capture_output=True, check=True)
    totals = json.loads(printed.stdout)["totals"]
    (run,) = real.shelfscope("runs", "--everywhere", ws, "--json").json
    keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")
    assert list(run["tokens"].values()) == [totals[key] for key in keys]
