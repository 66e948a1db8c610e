"""Catches a host that the recorded command starts, such as `claude` in a shell script.

A host's settings can beat the variables that it inherits. So each installed host gets a shim: a
small script with its name, first on PATH. The shim runs `shim_main.py`, which redirects the host
for the folder, the arguments and the variables that it was really given.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from typing import NamedTuple

from shelfscope.hosts import registry
from shelfscope.hosts.protocol import Routing
from shelfscope.hosts.routing.addresses import URL_VARIABLES


class Recorder(NamedTuple):
    """What a shim has to know about the recorder that wrote it."""

    url: str
    is_offline: bool
    # For each base URL variable that we set: our value, and the one it would have had.
    addresses: dict[str, tuple[str, str]]
    # The recorder's own proxies and certificates.
    network: dict[str, str]


def network_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that decide which proxy a request takes, and whom it trusts."""
    names = ("HTTPS_PROXY", "HTTP_PROXY", "NODE_EXTRA_CA_CERTS")
    return {name: value for name, value in variables.items() if value and name.upper() in names}


def install_shims(
    variables: Mapping[str, str], ours: Mapping[str, str], routing: Routing
) -> dict[str, str]:
    """Write the shims, and return the PATH that finds them first.

    `variables` are those that the command would have had, and `ours` are set over them.
    """
    path = variables.get("PATH", "")
    programs = (registry.host(name).program for name in registry.names())
    installed = [program for program in programs if program and shutil.which(program, path=path)]
    if not installed or sys.platform == "win32":
        return {}
    folder = os.path.join(routing.scratch, "hosts")
    os.makedirs(os.path.join(folder, "bin"), exist_ok=True)
    addresses = {
        name: (value, variables.get(name, ""))
        for name, value in ours.items()
        if name in URL_VARIABLES
    }
    recorder = Recorder(
        routing.upstreams.url, routing.is_offline, addresses, network_settings(variables)
    )
    with open(os.path.join(folder, "recorder.json"), "w", encoding="utf-8") as file:
        json.dump(recorder._asdict(), file)
    for program in installed:
        _write_shim(folder, program)
    routing.upstreams.take_routes_from(folder)
    return {"PATH": os.pathsep.join([os.path.join(folder, "bin"), path])}


def _write_shim(folder: str, program: str) -> None:
    # With -I, neither the command's folder nor its PYTHONPATH can replace one of our modules.
    code = (
        f"import sys; sys.path[:] = {list(map(os.path.abspath, sys.path))!r}; "
        "from shelfscope.hosts.routing.shim_main import main; sys.exit(main(*sys.argv[1:]))"
    )
    command = shlex.join([sys.executable, "-I", "-c", code, folder, program])
    shim = os.path.join(folder, "bin", program)
    with open(shim, "wb") as file:
        file.write(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
    os.chmod(shim, 0o700)
