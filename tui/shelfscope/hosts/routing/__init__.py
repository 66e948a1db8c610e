"""Points a command's model requests at the recorder, and finds where they would have gone."""

import os
import re
from collections.abc import Iterator, Sequence

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.hosts import registry
from shelfscope.hosts.common import past_proxies
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Redirect, Routing
from shelfscope.hosts.release import installed_release
from shelfscope.hosts.routing.addresses import BASE_URLS, URL_VARIABLES, base_urls
from shelfscope.hosts.routing.env_files import dotenv_variables
from shelfscope.hosts.routing.keys import placeholder_keys, provider_keys
from shelfscope.hosts.routing.program import redirect_program
from shelfscope.proxy.upstreams import Upstreams

__all__ = ["BASE_URLS", "dotenv_variables", "host_in", "route", "route_host", "user_agents"]

# Programs that run the package or the program that is named after their own few arguments.
_PACKAGE_MANAGERS = ("npx", "bunx", "pnpx", "npm", "pnpm", "yarn")
_LAUNCHERS = (*_PACKAGE_MANAGERS, "env", "time", "timeout", "nice", "nohup", "caffeinate")
_LAUNCHERS_OWN_WORDS = ("exec", "dlx", "x")
_LARGEST_SCRIPT = 256 * 1024
_SHELLS = ("sh", "bash", "zsh", "dash")
# What may stand before a program's name in a shell: keywords, and variables for that program.
_BEFORE_PROGRAM = r"\s*(?:(?:if|then|else|do|while|exec|command|!|\w+=\S*)\s+)*"


def host_in(command: Sequence[str]) -> tuple[str | None, int]:
    """The host that a command starts, if any, and how many words come before its arguments."""
    for count, word in enumerate(command, 1):
        program = os.path.splitext(os.path.basename(word))[0]
        for name in registry.names():
            host = registry.host(name)
            is_package = host.npm_package and word.startswith(host.npm_package)
            if is_package or (program and program == host.program):
                return name, count
        is_setting = word.startswith("-") or word[:1].isdigit() or "=" in word
        is_launchers = count > 1 and (is_setting or word in _LAUNCHERS_OWN_WORDS)
        if program not in _LAUNCHERS and not is_launchers:
            break
    return None, 1


def user_agents() -> dict[str, str]:
    """A pattern for each host's User-Agent, with its name."""
    hosts = ((registry.host(name).user_agent, name) for name in registry.names())
    return {pattern: name for pattern, name in hosts if pattern}


def route(
    command: Sequence[str],
    host_env: HostEnvironment,
    upstreams: Upstreams,
    scratch: str,
    is_offline: bool = False,
) -> Redirect:
    """How to start `command` so that it is recorded. Raises an AxError if it cannot be.

    The result's `args` are the whole command, and its `notes` name the upstreams. `scratch` is a
    private folder that lasts as long as the command. If `is_offline`, nothing will be forwarded,
    and the command gets no provider's key.
    """
    assigned = _assigned_by_env(command, is_offline)
    host_env = host_env._replace(variables={**host_env.variables, **assigned})
    name, start = host_in(command)
    if name:
        host_env = host_env._replace(args=tuple(command[start:]))
        redirect = route_host(name, host_env, upstreams, scratch, is_offline)
        redirect = redirect._replace(args=[*command[:start], *redirect.args])
    else:
        redirect = redirect_program(command, host_env, Routing(upstreams, scratch, is_offline))
        _refuse_hosts_past_the_shims(command, host_env, scratch, is_offline)
    if is_offline:
        return redirect
    used = upstreams.named_in(" ".join([*redirect.env.values(), *redirect.args]))
    return redirect._replace(notes=(f"Forwarding to {', '.join(used)}.", *redirect.notes))


def route_host(
    name: str,
    host_env: HostEnvironment,
    upstreams: Upstreams,
    scratch: str,
    is_offline: bool = False,
) -> Redirect:
    """Like `route`, for a host with `host_env.args`. Its `args` leave out the program."""
    env = base_urls(host_env.variables, upstreams) | past_proxies(host_env.variables)
    if is_offline:
        env |= placeholder_keys(host_env.variables)
    host_env = host_env._replace(release=installed_release(name, host_env))
    own = registry.host(name).redirect(host_env, Routing(upstreams, scratch, is_offline))
    return own._replace(env={**env, **own.env})


def _refuse_hosts_past_the_shims(
    command: Sequence[str], host_env: HostEnvironment, scratch: str, is_offline: bool
) -> None:
    """Raise an AxError if a shell script starts a host that no shim or variable would redirect.

    A shim catches only a host that is looked up on PATH, and not one that is given by its path
    or its package.
    """
    for words in _shell_commands(command, host_env):
        name, count = host_in(words)
        if name is None:
            continue
        program = registry.host(name).program
        is_by_package_manager = any(word in _PACKAGE_MANAGERS for word in words[:count])
        # A file such as `codex.sh` is the user's own.
        if os.path.splitext(words[count - 1])[1] in (".sh", ".py"):
            continue
        if words[count - 1] == program and not is_by_package_manager:
            continue
        # Claude Code is the one host whose variables are enough, unless its settings set some.
        if name == "claude-code":
            as_started = host_env._replace(args=tuple(words[count:]))
            if (
                not is_offline
                and "--settings" not in route_host(name, as_started, Upstreams(""), scratch).args
            ):
                continue
        why = (
            f"a script starts it as `{' '.join(words[:count])}`, so it could go round the recorder"
        )
        recovery = (
            f"Nothing was started. Put it on PATH, and have the script call it as `{program}`."
        )
        raise AxError(E_CONFIG, f"record {registry.title(name)}", why, recovery)


def _shell_commands(command: Sequence[str], host_env: HostEnvironment) -> Iterator[list[str]]:
    """Roughly, the words of each simple command in the shell code that `command` runs."""
    is_shell = any(os.path.basename(word) in _SHELLS for word in command)
    texts = list(command[1:]) if is_shell and "-c" in command else []
    for word in command[:3]:
        path = host_env.path(word)
        if os.path.isfile(path) and os.path.getsize(path) < _LARGEST_SCRIPT:
            text = host_env.text(path)
            if word.endswith(".sh") or re.match(r"#!.*\b(ba|z|da)?sh\b", text):
                texts.append(text)
    for text in texts:
        code = re.sub(r"(?m)(^|\s)#.*", "", text).replace("\\\n", " ")
        for simple in re.split(r"[\n;|&(`]", code):
            words = re.sub(_BEFORE_PROGRAM, "", simple, count=1).split()
            # A word such as `BIN=/opt/codex` sets a variable, and starts nothing.
            if words and "=" not in words[0]:
                yield [word.strip("\"')") for word in words]


def _assigned_by_env(command: Sequence[str], is_offline: bool) -> dict[str, str]:
    """What a leading `env NAME=VALUE` sets. Raises an AxError if that would undo our variables."""
    assigned = {}
    if command and os.path.basename(command[0]) == "env":
        for word in command[1:]:
            name, equals, value = word.partition("=")
            if not equals:
                break
            assigned[name] = value
    withheld = provider_keys(assigned) if is_offline else set()
    for name in sorted(assigned.keys() & (URL_VARIABLES | withheld)):
        why = f"`env` would set {name} over the recorder's value"
        recovery = f"Nothing was started. Put {name}=… before `shelfscope record` instead."
        raise AxError(E_CONFIG, "record the command", why, recovery)
    return assigned
