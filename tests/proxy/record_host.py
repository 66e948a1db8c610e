"""Runs a command, such as `shelfscope record -- claude`, with a scripted provider beside it.

Usage: record_host.py HOST FOLDER COMMAND… It runs in a network namespace of its own, so the
provider can have a fixed port. With `--pty` first in COMMAND, it types a message at the host.
"""

import os
import pty
import select
import subprocess
import sys
import time

from shelfscope.hosts import registry
from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.server import LoopbackServer
from shelfscope.proxy.stand_in import stand_in

PORT = 8123
name, folder, *command = sys.argv[1:]
file = f"{folder}/notes.txt"
CALLS = {
    "claude-code": ("Read", {"file_path": file}),
    "codex": ("exec_command", {"cmd": "echo hi"}),
    "gemini-cli": ("read_file", {"file_path": file}),
    "opencode": ("read", {"filePath": file}),
}


def answer(received):
    if not received.request.tools:
        return reply(registry.host(name).side_answer, (), Tokens(50, 3))
    if any(block.role == "tool" for block in received.request.blocks):
        return reply("Finished-reading.", (), Tokens(300, 7, 9000))
    return reply("Looking.", [CALLS[name]], Tokens(9000, 20))


def wait_for(terminal, text):
    shown, end = b"", time.monotonic() + 90
    while text not in shown:
        assert time.monotonic() < end, shown[-3000:]
        if select.select([terminal], [], [], 1)[0]:
            shown += os.read(terminal, 65536)
    return shown


def type_at_the_host():
    pid, terminal = pty.fork()
    if not pid:
        os.execv(command[1], command[1:])
    wait_for(terminal, "❯".encode())
    for keys in (b"Read my notes", b"\r"):
        time.sleep(1)
        os.write(terminal, keys)
    wait_for(terminal, b"Finished-reading.")
    for keys in (b"/exit", b"\r"):
        time.sleep(1)
        os.write(terminal, keys)
    print(wait_for(terminal, b"Print it").decode(errors="replace")[-600:], file=sys.stderr)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


os.chdir(folder)
os.environ["PWD"] = folder
with LoopbackServer(PORT) as server:
    server.serve(stand_in(answer))
    is_typed = command[0] == "--pty"
    sys.exit(type_at_the_host() if is_typed else subprocess.call(command, stdin=subprocess.DEVNULL))
