"""Runs a real host to its end against a scripted stand-in, so that it writes a record of its own.

Usage: scripted_run.py HOST FOLDER. The first turn makes two calls, of which one fails.
"""

import subprocess
import sys
import tempfile

from shelfscope.hosts import registry
from shelfscope.hosts.capture import program_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in
from shelfscope.sources.file_cache import FileCache

name, place = sys.argv[1], HostEnvironment(sys.argv[2], FileCache())
good, bad = f"{place.folder}/notes.txt", f"{place.folder}/missing.txt"
CALLS = {
    "claude-code": [("Read", {"file_path": path}) for path in (good, bad)],
    "codex": [("exec_command", {"cmd": command}) for command in ("exit 0", "exit 3")],
    "gemini-cli": [("read_file", {"file_path": path}) for path in (good, bad)],
    "opencode": [("read", {"filePath": path}) for path in (good, bad)],
}
script = [
    reply("Looking.", CALLS[name], Tokens(100, 20, cache_read=9000)),
    reply("Done.", (), Tokens(9300, 7)),
]
host = registry.host(name)


def answer(received):
    if received.request.tools and script:
        return script.pop(0)
    return reply(host.side_answer)


with tempfile.TemporaryDirectory() as scratch, LoopbackServer() as server:
    server.serve(stand_in(answer))
    # Gemini CLI's record goes into the home that it is given.
    start = host.start(place, server.url, sys.argv[3] if name == "gemini-cli" else scratch)
    args = [word for word in start.args if word not in ("--no-session-persistence", "--ephemeral")]
    if name == "codex":
        args.insert(1, "--dangerously-bypass-approvals-and-sandbox")
    env = {**place.variables, **start.env, "OPENCODE_DB": None, "PWD": place.folder}
    subprocess.run(
        [program_of(name, place), *args],
        cwd=place.folder,
        env={key: value for key, value in env.items() if value is not None},
        stdin=subprocess.DEVNULL,
        timeout=120,
        check=True,
    )
