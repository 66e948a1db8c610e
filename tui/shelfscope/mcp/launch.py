"""Expands the variables in a server's declaration, and collects its secrets."""

import asyncio
import contextlib
import io
import os
import re
import shutil
import sys
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE

import msgspec

from shelfscope.base.encoding import decode
from shelfscope.base.files import SKILL_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.redaction import Redactor, secrets_in
from shelfscope.hosts import supervisor
from shelfscope.sources.plan import OAuthClient, ServerSpec
from shelfscope.sources.servers.config_rows import VARIABLE

# This environment variable lists the workspaces that parent `serve` processes are serving.
SERVING = "SHELFSCOPE_SERVING"
# Every other variable that a declaration expands is treated as a secret.
_PUBLIC_VARIABLES = ("HOME", "PWD", "PATH", "SHELFSCOPE_PYTHON")
_HELPER_SECONDS, _HELPER_BYTES = 10, 2**20


class CannotStart(Exception):
    """A server cannot be started. The arguments are the cause and the fix."""


@dataclass(frozen=True, repr=False)
class Launch:
    """Everything needed to start or reach a server."""

    command: list[str]
    url: str
    env: dict[str, str]
    headers: dict[str, str]
    redact: Redactor
    oauth: OAuthClient


async def prepare(spec: ServerSpec) -> Launch:
    """Expand the variables and find the program. Raises CannotStart."""
    known = {"SHELFSCOPE_PYTHON": sys.executable, **os.environ}
    secrets: set[str] = set()

    def from_file(found: re.Match[str]) -> str:
        text = _read_text(found[1]).strip()
        secrets.add(text)
        return text

    def expand(text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name, default = found.groups()
            filled = known.get(name) if default is None else known.get(name) or default
            if filled is None:
                fix = f"Set it, or write ${{{name}:-default}}."
                raise CannotStart(f"the variable {name} is not set", fix)
            if name not in _PUBLIC_VARIABLES and filled != default:
                secrets.add(filled)
            return filled

        return re.sub(r"\$\{file:([^}]+)\}", from_file, VARIABLE.sub(value, text))

    env, headers = ({k: expand(v) for k, v in pairs} for pairs in (spec.env, spec.headers))
    if spec.env_file:
        from dotenv import dotenv_values

        listed = dotenv_values(stream=io.StringIO(_read_text(spec.env_file)))
        env = {name: value or "" for name, value in listed.items()} | env
    if spec.transport == "ws":
        raise CannotStart(
            "it uses WebSocket, which shelfscope does not support",
            "Set `type` to http, sse or stdio.",
        )
    oauth = spec.oauth._replace(id=expand(spec.oauth.id), secret=expand(spec.oauth.secret))
    if spec.headers_helper:
        printed = await _helpers_headers(spec, {k: expand(v) for k, v in spec.helper_env})
        overridden = set(map(str.lower, printed))
        headers = {k: v for k, v in headers.items() if k.lower() not in overridden} | printed
    # A server may log a token without the "Bearer" before it.
    secrets.update(env.values(), headers.values(), (v.rpartition(" ")[2] for v in headers.values()))
    url = expand(spec.url)
    command = []
    if spec.command:
        command = [expand(word) for word in (spec.command, *spec.args)]
        command[0] = _find_program(command[0], spec, env)
    if SERVING in os.environ:
        env[SERVING] = os.environ[SERVING]
    return Launch(command, url, env, headers, Redactor([*secrets, *secrets_in(os.environ)]), oauth)


async def _helpers_headers(spec: ServerSpec, env: dict[str, str]) -> dict[str, str]:
    """Run the helper. What it prints may be a secret, so no error quotes it."""
    what = f"its headers helper `{Redactor()(spec.headers_helper)}`"
    fix = "Run it yourself. It must print one JSON object of header names and values."
    shell = ["cmd", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
    process = await asyncio.create_subprocess_exec(
        *supervisor.supervised([*shell, spec.headers_helper]),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=DEVNULL,
        cwd=spec.cwd,
        env=os.environ | env,
        start_new_session=os.name == "posix",
    )
    assert process.stdout
    printed = b""
    try:
        async with asyncio.timeout(_HELPER_SECONDS):
            while len(printed) < _HELPER_BYTES and (more := await process.stdout.read(2**16)):
                printed += more
    except TimeoutError:
        raise CannotStart(f"{what} did not end within {_HELPER_SECONDS} s", fix) from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                supervisor.stop(process.pid)
        await process.communicate()
    try:
        return msgspec.json.decode(printed, type=dict[str, str])
    except msgspec.DecodeError:
        raise CannotStart(f"{what} printed no headers", fix) from None


def _read_text(file: str) -> str:
    try:
        return decode(read_bytes(file, SKILL_LIMIT))
    except Unreadable as error:
        raise CannotStart(f"{file}: {error.message}", error.fix) from None


def _find_program(program: str, spec: ServerSpec, env: dict[str, str]) -> str:
    # A server installed beside shelfscope is found even if that environment is not activated.
    path = os.pathsep.join(
        [env.get("PATH") or os.environ.get("PATH", ""), os.path.dirname(sys.executable)]
    )
    program = os.path.expanduser(program)
    if os.path.dirname(program):
        program = os.path.join(spec.cwd, program)
    found = shutil.which(program, path=path)
    if found is None:
        fix = "Install it, or set `command` to its full path."
        if " " in spec.command:
            fix = "Move the arguments from `command` to `args`."
        raise CannotStart(f"the command {spec.command!r} is not found", fix)
    return found
