"""Runs a server so that it cannot outlive shelfscope: `python supervisor.py PARENT_PID COMMAND...`.

The SDK starts this as the leader of a new process group. It ends that whole group when the server
exits or when shelfscope is gone, even by SIGKILL. It imports only the standard library.
"""

import os
import signal
import subprocess
import sys


def main(parent: int, command: list[str]) -> None:
    """Run `command` for as long as the process `parent` lives."""
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"cannot start it: {error.strerror}")
    # The server alone holds the pipes, so that shelfscope sees them close.
    os.close(0)
    os.close(1)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while os.getppid() == parent:
        try:
            if status := server.wait(0.25):
                print(f"(exit status {status})", file=sys.stderr, flush=True)
            break
        except subprocess.TimeoutExpired:
            continue
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
