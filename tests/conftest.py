import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from shelfscope.cli.main import main
from tests.helpers import DATA, ROOT, SAMPLE, Done, Folder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's `&` and nohup start pytest with signals ignored, which the programs under test would
# inherit. They do not inherit a handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
for _number in (signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(_number) is signal.SIG_IGN:
        signal.signal(_number, lambda number, frame: None)
_WANTED = (
    "git",
    "ps",
    "sh",
    "bash",
    "node",
    "true",
    "unshare",
    "sleep",
    "echo",
    "cat",
    "env",
    "ls",
    "touch",
)
SYSTEM_PROGRAMS = {name: shutil.which(name) for name in _WANTED if shutil.which(name)}


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    path = tmp_path / "state" / "runs.sqlite3"
    monkeypatch.setenv("SHELFSCOPE_STORE", str(path))
    monkeypatch.setenv("PAGER_LOG", str(tmp_path / "pages.log"))
    return path


@pytest.fixture(autouse=True)
def no_terminal_size(monkeypatch):
    """Tables fit COLUMNS, which a shell may export, and which readline sets for xdist's workers."""
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.delenv("LINES", raising=False)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test reads this machine's hosts: not their folders, their variables or their programs."""
    scratch = Folder(tmp_path / "home")
    for name in list(os.environ):
        if re.match("CLAUDE|ANTHROPIC|CODEX|OPENAI|GEMINI|GOOGLE|OPENCODE|XDG_", name):
            monkeypatch.delenv(name)
    tools = Folder(tmp_path / "bin")
    for name, path in SYSTEM_PROGRAMS.items():
        (tools / name).symlink_to(path)
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.setenv("PATH", str(tools))
    return scratch


@pytest.fixture
def ws(tmp_path):
    return Folder(tmp_path / "ws")


@pytest.fixture
def sample(tmp_path):
    return Folder(shutil.copytree(SAMPLE, tmp_path / "sample"))


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the third-party data in ../shared/data is absent")
    return DATA


@pytest.fixture
def cli(capfdbinary):
    def run(*args):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        out, err = capfdbinary.readouterr()
        return Done(status, out.decode(), err.decode())

    return run


@pytest.fixture
def fake_host(home):
    """Puts fake_host.py on the scratch PATH as `claude`.

    Gives the ids of all that it has started.
    """
    program = Path(os.environ["PATH"], "claude")
    program.write_text(f'#!/bin/sh\nexec {sys.executable} {ROOT}/tests/hosts/fake_host.py "$@"\n')
    program.chmod(0o755)
    return lambda: (home / "pids").read_text().split() if (home / "pids").exists() else []
