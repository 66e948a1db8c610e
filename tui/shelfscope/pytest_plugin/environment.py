"""Points this process's model clients at the plug-in's server, and puts the variables back."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import pytest
from dotenv.main import DotEnv

from shelfscope.base.errors import AxError
from shelfscope.hosts.common import PLACEHOLDER_KEY, past_proxies
from shelfscope.hosts.routing.addresses import BASE_URLS, base_urls
from shelfscope.proxy.upstreams import Upstreams

# Either key of a pair will do for its SDK. The first gets the placeholder if neither is set.
_KEYS = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("OPENAI_API_KEY",),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
)
# For each base URL's variable, the module and the classes of the clients that read it.
_CLIENTS = {
    "ANTHROPIC_BASE_URL": ("anthropic", ("Anthropic", "AsyncAnthropic")),
    "OPENAI_BASE_URL": ("openai", ("OpenAI", "AsyncOpenAI")),
    "GOOGLE_GEMINI_BASE_URL": ("google.genai", ("Client",)),
}


class Environment:
    """Switches `os.environ` between the user's own values and the server's addresses.

    A real key is left in place, because a client that holds it may serve an unmarked test too.
    """

    def __init__(self, upstreams: Upstreams) -> None:
        self._upstreams = upstreams
        # What each variable held before, by its name and the value that we gave it.
        self._before: dict[tuple[str, str], str | None] = {}
        self._extra: Mapping[str, str] = {}
        # Why the variables could not be redirected, if they could not.
        self.error: AxError | None = None

    def own_variables(self) -> dict[str, str]:
        """The environment as it would be without the plug-in."""
        own = {name: self._before.get((name, value), value) for name, value in os.environ.items()}
        return {name: value for name, value in own.items() if value is not None}

    def redirect(self, extra: Mapping[str, str] | None = None) -> None:
        """Put the server in front of the base URLs that are set now, and set `extra` too."""
        self._extra = extra or {}
        own = self.own_variables()
        ours = past_proxies(own) | dict(self._extra)
        ours |= {names[0]: PLACEHOLDER_KEY for names in _KEYS if not any(map(own.get, names))}
        self.error = None
        try:
            ours |= base_urls(own, self._upstreams)
        except AxError as error:
            self.error = error
        for name, value in ours.items():
            self._before[name, value] = own.get(name)
            os.environ[name] = value

    def restore(self) -> None:
        """Undo `redirect`. A variable that the user's code has set since is left as it is."""
        for (name, value), before in self._before.items():
            if os.environ.get(name) != value:
                continue
            if before is None:
                del os.environ[name]
            else:
                os.environ[name] = before
        self._before = {}

    @contextlib.contextmanager
    def following_dotenv(self) -> Iterator[None]:
        """Let `load_dotenv()` fill in the user's own variables, and then redirect those.

        Otherwise our placeholder would hide the file's key, or the file would undo our address.
        """
        load = DotEnv.set_as_environment_variables

        def load_underneath(file: DotEnv) -> bool:
            if not self._before:
                return load(file)
            self.restore()
            try:
                return load(file)
            finally:
                self.redirect(self._extra)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DotEnv, "set_as_environment_variables", load_underneath)
            yield

    def redirect_existing_clients(self) -> None:
        """Redirect the SDK clients that were made while the variables were the user's own.

        The conftest.py that names the plug-in may have made one, and so may an unmarked test.
        """
        variables: dict[type, str] = {}
        for variable, (module, names) in _CLIENTS.items():
            classes = (getattr(sys.modules.get(module), name, None) for name in names)
            variables |= {each: variable for each in classes if isinstance(each, type)}
        if not variables:
            return
        own = self.own_variables()
        for client in gc.get_referrers(*variables):
            if type(client) in variables:
                variable = variables[type(client)]
                upstream = own.get(variable) or BASE_URLS[variable][1]
                holder = _holder_of_base_url(client)
                if str(getattr(holder, "base_url", "")).rstrip("/") == upstream.rstrip("/"):
                    holder.base_url = os.environ[variable]


def _holder_of_base_url(client: Any) -> Any:
    """The object that has a client's `base_url`. Google's client keeps it in its options."""
    return getattr(getattr(client, "_api_client", None), "_http_options", client)
