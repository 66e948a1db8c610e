"""A request goes only where the command would have sent it, and a replay gets no real key."""

import os
import sys

import pytest
from aiohttp import web

from shelfscope.base.errors import AxError
from shelfscope.hosts import registry
from shelfscope.hosts.common import PLACEHOLDER_KEY
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.routing import host_in, route
from shelfscope.proxy.upstreams import Upstreams
from shelfscope.sources.file_cache import FileCache
from tests.helpers import process
from tests.proxy.provider import Recorder, post, question, scripted, serving

ONE, TWO, DEFAULT = "https://one.test/v1", "https://two.test/v1", "https://api.openai.com/v1"
IN_ONE, IN_TWO = f"OPENAI_BASE_URL={ONE}\n", f"OPENAI_BASE_URL={TWO}\n"
LOADS = "from dotenv import load_dotenv\nload_dotenv()\n"
OVERRIDES = "from dotenv import load_dotenv\nload_dotenv(override=True)\n"
AGENT = ("python", "app/agent.py")
OWN_KEY = {"OPENAI_API_KEY": "own"}
POSTS = """import os, urllib.request
body = b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}'
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
"""


def routed(ws, command, files=(), env=(), is_offline=False):
    for name, text in dict(files).items():
        ws.write(name, text)
    upstreams = Upstreams("")
    host_env = HostEnvironment(str(ws), FileCache(), {"HOME": os.environ["HOME"], **dict(env)})
    return route(command, host_env, upstreams, str(ws / ".."), is_offline), upstreams


def upstream_of(*args, name="OPENAI_BASE_URL"):
    redirect, upstreams = routed(*args)
    return upstreams.resolve(redirect.env[name], set()).upstream


@pytest.mark.parametrize(
    ("script", "files", "env", "expected"),
    [
        ("", {}, {"OPENAI_API_BASE": ONE}, ONE),
        ("", {}, {"OPENAI_API_BASE": ONE, "OPENAI_BASE_URL": TWO}, TWO),
        (LOADS, {".env": f"OPENAI_API_BASE={ONE}"}, OWN_KEY, ONE),
        (LOADS, {"app/.env": IN_ONE, ".env": IN_TWO}, {}, ONE),
        (LOADS, {"app/.env": "OPENAI_API_KEY=k", ".env": IN_TWO}, {}, DEFAULT),
        (LOADS, {"../.env": IN_ONE}, {}, ONE),
        (LOADS, {".env": IN_ONE}, {"OPENAI_BASE_URL": TWO}, TWO),
        (OVERRIDES, {".env": IN_ONE}, {"OPENAI_BASE_URL": TWO}, ONE),
        (f"# load_dotenv(override=True)\n{LOADS}", {".env": IN_ONE}, {"OPENAI_BASE_URL": TWO}, TWO),
        ("load_dotenv('.env.local')", {".env.local": IN_ONE}, {}, ONE),
        ("load_dotenv('.config/prod.env')", {".config/prod.env": IN_ONE}, {}, ONE),
        ("import lib.settings", {"lib/.env": IN_ONE}, {}, ONE),
        ("", {".env": IN_ONE, ".env.local": IN_TWO}, {"OPENAI_BASE_URL": TWO}, TWO),
    ],
)
def test_the_upstream_is_the_commands_own(ws, script, files, env, expected):
    assert upstream_of(ws, AGENT, {"app/agent.py": script, **files}, env) == expected


@pytest.mark.parametrize("command", [("python", "-m", "app.agent"), ("uvicorn", "app.agent:api")])
def test_a_script_may_be_named_as_a_module(ws, command):
    files = {"app/agent.py": LOADS, "app/.env": IN_ONE, ".env": IN_TWO}
    assert upstream_of(ws, command, files) == ONE


@pytest.mark.parametrize(
    ("files", "env"),
    [
        ({".env": IN_ONE, ".env.local": IN_TWO}, {}),
        ({".env": IN_ONE, "app/.env": "OPENAI_API_KEY=k"}, {}),
        ({".env": IN_ONE}, OWN_KEY),
    ],
)
def test_doubt_is_refused_unless_nothing_is_forwarded(ws, files, env):
    with pytest.raises(AxError) as refusal:
        routed(ws, ["make"], files, env)
    assert "Export OPENAI_BASE_URL" in refusal.value.recovery
    assert routed(ws, ["make"], files, env, is_offline=True)[0].args == ["make"]


def test_the_upstreams_are_named_without_credentials(ws):
    files = {".env": "OPENAI_BASE_URL=https://me:hunter2@one.test/v1?key=hunter2"}
    (note,) = routed(ws, AGENT, files)[0].notes
    assert f"{ONE} (OPENAI_BASE_URL in .env)" in note and "hunter2" not in note
    assert "https://api.anthropic.com (the default)" in note


def test_a_host_ignores_aliases_and_settings_that_it_would_not_read(ws):
    files = {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": ONE}}}
    command, env = ["claude", "--setting-sources", "user"], {"ANTHROPIC_API_BASE": TWO}
    found = upstream_of(ws, command, files, env, name="ANTHROPIC_BASE_URL")
    assert found == "https://api.anthropic.com"


def test_claudes_settings_are_overridden_even_if_they_equal_the_environment(ws):
    env = {"ANTHROPIC_BASE_URL": ONE}
    redirect, _ = routed(ws, ["claude"], {".claude/settings.json": {"env": env}}, env)
    assert redirect.args[1] == "--settings"


def test_a_host_is_seen_behind_a_launcher():
    assert host_in(["timeout", "60", "env", "A=b", "codex", "exec"]) == ("codex", 5)
    assert host_in(["npm", "run", "codex"]) == (None, 1)


@pytest.mark.parametrize(
    ("command", "files", "words"),
    [
        (["env", f"OPENAI_BASE_URL={ONE}", "make"], {}, "would set OPENAI_BASE_URL"),
        (["gemini", "--sandbox"], {"../home/.env": "GEMINI_SANDBOX=docker"}, "sandbox"),
        (
            ["opencode", "-m", "openai/gpt-5"],
            {"../home/.local/share/opencode/auth.json": {"openai": {"type": "oauth"}}},
            "sign-in to openai",
        ),
    ],
)
def test_what_would_go_round_the_recorder_is_refused(ws, command, files, words):
    with pytest.raises(AxError, match=words):
        routed(ws, command, files)


def test_a_default_address_never_gets_another_services_key(ws):
    asked = []

    async def proxy(http):
        asked.append(http.method)
        return web.Response(status=503)

    # Our own proxy stands where the network would be.
    with serving(proxy) as url:
        env = {"OPENAI_BASE_URL": "", "https_proxy": url, "no_proxy": "127.0.0.1"}
        with Recorder(ws, url, env=env) as recorder:
            address = f"{recorder.openai}/chat/completions"
            body = post(address, question(), authorization="Bearer sk-or-v1-placeholder")[2]
            assert b"its key is from OpenRouter" in body and asked == []
            post(address, question(), authorization="Bearer sk-proj-placeholder")
    assert asked == ["CONNECT"]


def test_a_file_that_overrides_the_environment_is_still_recorded(ws):
    seen = []
    ws.write("agent.py", OVERRIDES + POSTS)
    with scripted(seen=seen) as url:
        ws.write(".env", f"OPENAI_BASE_URL={url}/v1\n")
        done = process("record", "--", sys.executable, "agent.py", cwd=ws)
    assert len(seen) == 1 and "recorded 1 turn" in done.err


def test_the_stand_in_withholds_providers_keys_and_nothing_else(ws):
    kept = {"STRIPE_API_KEY": "s", "GOOGLE_MAPS_API_KEY": "g", "LLM_MAX_TOKEN": "9", "MODE": "file"}
    keys = {"OPENROUTER_API_KEY": "real", "OPENAI_API_KEY": "real", "MINE": "gsk_" + "a" * 30}
    lines = {**kept, **keys, "OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    ws.write(".env", "".join(f"{name}={value}\n" for name, value in lines.items()))
    ws.write(".unseen/keys", "COHERE_API_KEY=real\n")
    ws.write("own/sitecustomize.py", "import os; os.environ['OWN'] = 'ran'")
    withheld = [*keys, "COHERE_API_KEY", "FIREWORKS_API_KEY"]
    shows = f"print(*map(os.environ.get, {[*withheld, *kept, 'OWN']}))"
    ws.write("agent.py", f"{OVERRIDES}load_dotenv('.unseen/keys')\n{POSTS}{shows}")
    paths = os.pathsep.join(filter(None, [str(ws / "own"), os.environ.get("PYTHONPATH")]))
    env = {**os.environ, "FIREWORKS_API_KEY": "real", "MODE": "exported", "PYTHONPATH": paths}
    done = process("record", "--stand-in", "--", sys.executable, "agent.py", cwd=ws, env=env)
    assert done.out.split() == [PLACEHOLDER_KEY] * len(withheld) + [*kept.values(), "ran"], done.err
    assert "answered by the stand-in" in done.err


def test_other_languages_get_placeholders_for_the_keys_in_a_file(ws):
    files = {".env": f"OPENROUTER_API_KEY=real\nLITELLM_PROXY_API_BASE={ONE}"}
    env = routed(ws, ["node", "agent.js"], files, is_offline=True)[0].env
    assert env["OPENROUTER_API_KEY"] == PLACEHOLDER_KEY
    assert env["LITELLM_PROXY_API_BASE"].startswith("/")


@pytest.mark.parametrize(
    ("name", "text"), [("a.js", "dotenv.config({ override: true })"), ("a.sh", "set -a\n. ./.env")]
)
def test_a_key_that_cannot_be_withheld_is_refused(ws, name, text):
    with pytest.raises(AxError, match=r"GROQ_API_KEY from \.env"):
        routed(ws, ["run", name], {name: text, ".env": "GROQ_API_KEY=real"}, is_offline=True)


def test_geminis_refusal_to_trust_a_folder_stands(ws, home, tmp_path):
    (tmp_path / "link").symlink_to(ws)
    rules = {str(tmp_path): "TRUST_FOLDER", str(tmp_path / "link"): "DO_NOT_TRUST"}
    home.write(".gemini/trustedFolders.json", rules)
    ws.write("sub/.gemini/settings.json", {"security": {"folderTrust": {"enabled": False}}})
    host, host_env = registry.host("gemini-cli"), HostEnvironment(str(ws / "sub"), FileCache())
    with pytest.raises(AxError, match="DO_NOT_TRUST"):
        host.start(host_env, "http://here", str(tmp_path / "scratch"))
    with pytest.raises(AxError, match="DO_NOT_TRUST"):
        host.headless(host_env, "Hello")
    assert host.headless(host_env._replace(folder=str(home)), "Hello").args


def test_a_copy_of_a_key_under_another_name_is_withheld(ws):
    env = dict.fromkeys(("OPENAI_API_KEY", "BACKUP"), "a-long-key-of-no-known-form")
    assert routed(ws, AGENT, {}, env, is_offline=True)[0].env["BACKUP"] == PLACEHOLDER_KEY


def test_an_alias_loses_the_path_that_the_sdk_adds_by_itself(ws):
    env = {"GEMINI_API_BASE": "https://one.test/v1beta"}
    assert upstream_of(ws, AGENT, {}, env, name="GOOGLE_GEMINI_BASE_URL") == "https://one.test"
