import os

import pytest

from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.routing import host_in, route
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.sources.file_cache import FileCache


def routed(ws, *command, **variables):
    upstreams = Upstreams("")
    host_env = HostEnvironment(str(ws), FileCache(), {**os.environ, **variables})
    return route(command, host_env, upstreams, str(ws)), upstreams


@pytest.mark.parametrize(("gateway", "search"), [("", "true"), ("https://g.test", None)])
def test_our_base_url_does_not_turn_tool_search_off(ws, gateway, search):
    redirect, _ = routed(ws, "claude", ANTHROPIC_BASE_URL=gateway)
    assert redirect.env.get("ENABLE_TOOL_SEARCH") == search and redirect.args == ["claude"]


def test_a_host_does_not_follow_a_dotenv_that_it_would_not_read(ws):
    ws.write(".env", "ANTHROPIC_BASE_URL=https://other.test\n")
    redirect, upstreams = routed(ws, "claude")
    path = redirect.env["ANTHROPIC_BASE_URL"] + "/v1/messages"
    assert upstreams.resolve(path, set()).address == "https://api.anthropic.com/v1/messages"


def test_codex_with_a_provider_of_the_users_own(ws, home):
    home.write(
        ".codex/config.toml", 'model_provider="g"\n[model_providers.g]\nbase_url="http://g.test/x"'
    )
    redirect, upstreams = routed(ws, "npx", "-y", "@openai/codex", "exec", "--", "hi")
    assert redirect.args[3:] == ["exec", "-c", 'model_providers.g.base_url="/g/x"', "--", "hi"]
    assert upstreams.resolve("/g/x/responses", set()).address == "http://g.test/x/responses"
    assert host_in(["python", "codex"]) == (None, 1)
