import os
import resource
import sys

import pytest

from shelfscope.sources import scan
from tests.helpers import process

BOMB = "a0: &a0 [x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 20)
)


def cap_memory():
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20, 400 * 2**20))


def test_each_limit_refuses_its_file_alone_under_a_memory_cap(ws):
    ws.skill("fine", "Fires the kiln.")
    os.truncate(ws.skill("huge"), 4 * 2**20 + 1)
    os.truncate(ws.write("tools/huge.json", "[]"), 2**32)
    ws.write("tools/deep.json", "[" * 127 + "]" * 127)
    ws.write("tools/deeper.json", "[" * 10**6)
    ws.write("tools/deep.yaml", "[" * 10**6)
    ws.write("tools/bomb.yaml", BOMB)
    ws.write("bomb/SKILL.md", f"---\ndescription: x\n{BOMB}---\n")
    ws.write("deep/SKILL.md", "---\ndescription: x\nk: " + "[" * 10**5 + "\n---\n")
    os.mkfifo(ws / "tools/pipe.json")
    (ws / "device").mkdir()
    (ws / "device/SKILL.md").symlink_to("/dev/zero")
    done = process("check", "--json", cwd=ws, preexec_fn=cap_memory)
    assert {row["file"]: row["code"] for row in done.json} == {
        "huge/SKILL.md": "too-large",
        "tools/huge.json": "too-large",
        "tools/deep.json": "too-deep",
        "tools/deeper.json": "too-deep",
        "tools/deep.yaml": "too-deep",
        "deep/SKILL.md": "too-deep",
        "tools/bomb.yaml": "alias-explosion",
        "bomb/SKILL.md": "alias-explosion",
        "tools/pipe.json": "not-a-file",
        "device/SKILL.md": "not-a-file",
    }
    assert "skill fine" in process("render", ws, preexec_fn=cap_memory).out


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_nesting_of_126_is_within_the_limit(ws, cli, suffix):
    inner = '{"not":' * 124 + "{}" + "}" * 124
    file = ws.write(f"m.{suffix}", f'{{"name": "t", "description": "T", "inputSchema": {inner}}}')
    assert "- t: T" in cli("render", file).out
    assert (
        "Traceback"
        not in cli("check", file).err
        + cli("call", "t", file).err
        + cli("describe", "x t", file).err
    )


def test_aliases_that_nest_past_the_limit_are_refused(ws):
    opened, closed = "[" * 100, "]" * 100
    ws.write("tools/m.yaml", f"a: &a {opened}{closed}\nb: {opened}*a{closed}\n")
    assert [finding.code for finding in ws.load().findings] == ["too-deep"]


def test_a_scan_past_the_limit_says_where_it_stopped(ws, monkeypatch):
    monkeypatch.setattr(scan, "FOLDER_LIMIT", 3)
    for name in "abcd":
        ws.skill(name)
    snapshot = ws.load()
    assert [(f.code, f.file) for f in snapshot.findings] == [("scan-limit", str(ws / "c"))]
    assert [pin.name for pin in snapshot.catalog.skill_pins()] == ["a", "b"]
