"""What a host's shim runs: it redirects the host, and then becomes it. See `shims.py`."""

import json
import os
import secrets
import shutil
import signal
import sys

from shelfscope.base.errors import AxError
from shelfscope.base.text import one_line
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect, cannot_record
from shelfscope.hosts.routing import route
from shelfscope.hosts.routing.shims import Recorder, network_settings
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.sources.file_cache import FileCache

_REFUSED, _NOT_FOUND = 2, 127


def main(folder: str, program: str, *args: str) -> int:
    """Start the host through the recorder. It returns only if the host was not started."""
    with open(os.path.join(folder, "recorder.json"), encoding="utf-8") as file:
        recorder = Recorder(**json.load(file))
    variables = _without_ours(recorder, os.path.join(folder, "bin"))
    real = shutil.which(program, path=variables["PATH"])
    if real is None:
        _say(f"cannot run {program}: it is not on PATH")
        return _NOT_FOUND
    try:
        redirect = _redirect([real, *args], variables, recorder, folder)
    except AxError as error:
        _say(f"cannot {error.action}: {error.subject}. {error.recovery}")
        return _REFUSED
    for note in redirect.notes:
        _say(f"{program}: {note}")
    if sys.platform != "win32":
        # Python ignores this signal, and the host would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return os.execve(real, list(redirect.args), {**variables, **redirect.env})


def _without_ours(recorder: Recorder, shims: str) -> dict[str, str]:
    """The variables that the host would have had. An address that the script set stays."""
    variables = dict(os.environ)
    for name, (ours, original) in recorder.addresses.items():
        if variables.get(name) == ours:
            del variables[name]
            if original:
                variables[name] = original
    variables["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != shims)
    return variables


def _redirect(
    command: list[str], variables: dict[str, str], recorder: Recorder, folder: str
) -> Redirect:
    """Route the host, and hand its upstreams to the recorder. Raises an AxError if it cannot."""
    # A script may start several hosts at once, so each has its own prefixes and files.
    tag = secrets.token_hex(4)
    scratch = os.path.join(folder, tag)
    os.mkdir(scratch)
    upstreams = Upstreams(recorder.url, tag)
    host_env = HostEnvironment(os.path.realpath(os.getcwd()), FileCache(), variables)
    redirect = route(command, host_env, upstreams, scratch, recorder.is_offline)
    for name, value in network_settings({**variables, **redirect.own_variables}).items():
        if not recorder.is_offline and recorder.network.get(name) != value:
            why = f"it has its own {name}; export that before `shelfscope record` too"
            raise cannot_record(os.path.basename(command[0]), why)
    upstreams.hand_over(folder)
    return redirect


def _say(message: str) -> None:
    sys.stderr.write(f"shelfscope: {one_line(message)}\n")
    sys.stderr.flush()
