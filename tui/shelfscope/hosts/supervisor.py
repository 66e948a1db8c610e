"""Runs a program so that neither it nor anything that it starts can outlive shelfscope.

    python supervisor.py OPTIONS COMMAND...

It ends them all when the program exits, when it is told to stop, or when shelfscope is gone, even
by SIGKILL. It is a script that starts without site-packages, to start quickly.
"""

import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys
import threading


def supervised(
    command: list[str], *, lifeline: bool = False, grace: float = 0, scratch: str = ""
) -> list[str]:
    """The command that runs `command` under this script.

    With `lifeline`, stdin is not the program's, and closing it says stop. `grace` is the seconds
    between SIGTERM and SIGKILL. The folder `scratch` is removed at the end.
    """
    options = [os.getpid(), [str(path) for path in sys.path], lifeline, grace, scratch]
    return [sys.executable, "-I", "-S", __file__, json.dumps(options), *command]


def stop(pid: int) -> None:
    """End a supervisor, and all that it runs. Windows has no signal that it could act on."""
    if sys.platform == "win32":
        import psutil

        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()
    else:
        os.kill(pid, signal.SIGTERM)


def _adopt_orphans() -> None:
    """A process that leaves its parent then stays our descendant, and so can be found."""
    if sys.platform == "linux":
        import ctypes

        set_child_subreaper = 36
        ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def _end_all(program: "subprocess.Popen[bytes]", grace: float, ended: threading.Event) -> None:
    import psutil

    family = psutil.Process().children(recursive=True)
    if grace:
        program.terminate()
        ended.wait(grace)
    while family:
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        # This wakes at once, where psutil looks again after ever longer pauses.
        ended.wait(1)
        psutil.wait_procs(family, timeout=1)
        # One may have been started while the others were being ended.
        family = [p for p in psutil.Process().children(recursive=True) if p not in family]


def main(options: str, command: list[str]) -> None:
    """Run `command` until there is a reason to stop."""
    parent, sys.path[:], lifeline, grace, scratch = json.loads(options)
    stopping, ended = threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    _adopt_orphans()
    try:
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL if lifeline else None)
    except OSError as error:
        sys.exit(f"cannot start it: {error.strerror}")

    def wait_for_the_program() -> None:
        program.wait()
        ended.set()
        stopping.set()

    def wait_for_the_lifeline() -> None:
        os.read(0, 1)
        stopping.set()

    # The program alone holds its pipes, so that shelfscope sees them close.
    os.close(1)
    if lifeline:
        threading.Thread(target=wait_for_the_lifeline, daemon=True).start()
    else:
        os.close(0)
    threading.Thread(target=wait_for_the_program, daemon=True).start()
    # Imported while the program starts, so that ending it does not wait for this.
    for module in ("psutil", "shutil"):
        importlib.import_module(module)
    while not stopping.wait(0.25) and (lifeline or os.getppid() == parent):
        pass
    if program.returncode:
        with contextlib.suppress(OSError):
            print(f"(exit status {program.returncode})", file=sys.stderr, flush=True)
    _end_all(program, grace, ended)
    if scratch:
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
    # shelfscope is waiting, and the interpreter has nothing to clean up.
    os._exit(0)
