"""A host that shelfscope started with no terminal, and that it ends."""

import re
import subprocess
import threading

from shelfscope.base.redaction import Redactor, secrets_in
from shelfscope.hosts import supervisor
from shelfscope.hosts.common import past_proxies
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Host, StartPlan

_OUTPUT_SHOWN = 600


def redactor_for(host: Host, host_env: HostEnvironment) -> Redactor:
    """Hides the secrets in the environment and in the host's servers' settings."""
    declared = (pair for s in host.servers(host_env).servers for pair in (*s.env, *s.headers))
    return Redactor([*secrets_in(host_env.variables), *(value for _, value in declared)])


class HostProcess:
    """The host under its supervisor. `output` is the end of what it prints."""

    def __init__(
        self,
        program: str,
        start: StartPlan,
        host_env: HostEnvironment,
        scratch: str,
        ended: threading.Event,
    ) -> None:
        env = {
            **host_env.variables,
            "PWD": host_env.folder,
            **past_proxies(host_env.variables),
            **start.env,
        }
        self.output = b""
        self._process = subprocess.Popen(
            supervisor.supervised(
                [program, *start.args], lifeline=True, grace=start.grace, scratch=scratch
            ),
            cwd=host_env.folder,
            env={name: value for name, value in env.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            # Ctrl-C must not reach the supervisor before it has cleaned up.
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._listen, args=(ended,), daemon=True)
        self._listener.start()

    def _listen(self, ended: threading.Event) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while data := pipe.read(65536):
                self.output = (self.output + data)[-8192:]
        ended.set()

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()
        self._listener.join(1)

    def describe_output(self, redact: Redactor) -> str:
        """A sentence with the end of what the host printed."""
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.output.decode("utf-8", "replace"))
        text = " ".join(redact(text).split())[-_OUTPUT_SHOWN:]
        return f"Its output ends: {text}" if text else "It printed nothing."
