"""Where `try --again` sends a turn, and with which key."""

import json

import pytest

from shelfscope.base.errors import AxError
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.response import reply
from shelfscope.proxy.stand_in import stand_in
from shelfscope.runs.exchange import Exchange
from shelfscope.sources.file_cache import FileCache
from shelfscope.trials.recorded_endpoint import recorded_endpoint
from tests.proxy.provider import question, serving
from tests.runs.recorded import Tape

GATEWAY, OTHER, OPENAI = "https://a.example/v1", "https://b.example/v1", "https://api.openai.com/v1"
OWN = {"OPENAI_API_KEY": "own"}
IN_FILE = f"OPENAI_BASE_URL={GATEWAY}\n"
CODEX = f'[model_providers.a]\nbase_url = "{GATEWAY}"\nenv_key = "A_KEY"'
OPENCODE = {"provider": {"a": {"options": {"baseURL": GATEWAY, "apiKey": "{env:A_KEY}"}}}}


@pytest.fixture
def found(tmp_path):
    """Gives the endpoint that would be used. It sends nothing."""

    def find(upstream, variables, files, path="/v1/chat/completions", wire="openai", model="gpt-5"):
        folder = tmp_path / "own/project"
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        host_env = HostEnvironment(
            str(folder), FileCache(), {"HOME": str(folder.parent)} | variables
        )
        return recorded_endpoint(
            Exchange(upstream=upstream, path=path), wire, model, host_env, False
        )

    return find


@pytest.mark.parametrize(
    ("upstream", "variables", "files", "key"),
    [
        (OPENAI, OWN, {}, "own"),
        (GATEWAY, OWN, {"app/.env": f"{IN_FILE}OPENAI_API_KEY=its"}, "its"),
        (GATEWAY, OWN | {"OPENAI_API_BASE": f"{GATEWAY}/"}, {}, "own"),
        (GATEWAY, OWN, {"../.env": f"{IN_FILE}OPENAI_API_KEY=its"}, "its"),
        (GATEWAY, {"OPENAI_BASE_URL": GATEWAY}, {".env": "OPENAI_API_KEY=its"}, "its"),
        (GATEWAY, OWN | {"LITELLM_API_BASE": GATEWAY, "LITELLM_API_KEY": "its"}, {}, "its"),
        (GATEWAY, OWN | {"A_KEY": "its"}, {"../.codex/config.toml": CODEX}, "its"),
        (GATEWAY, OWN | {"A_KEY": "its"}, {"opencode.json": json.dumps(OPENCODE)}, "its"),
    ],
)
def test_an_address_in_the_settings_gets_its_own_key(found, upstream, variables, files, key):
    to = found(upstream, variables, files)
    assert (to.base_url.rstrip("/"), to.headers["authorization"]) == (upstream, f"Bearer {key}")


def test_a_hosts_token_beats_the_exported_key(found):
    env = {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": "its"}
    files = {"../.claude/settings.json": json.dumps({"env": env})}
    to = found(GATEWAY, {"ANTHROPIC_API_KEY": "own"}, files, "/v1/messages", "anthropic")
    assert to.headers["authorization"] == "Bearer its" and "x-api-key" not in to.headers


@pytest.mark.parametrize(
    ("upstream", "variables", "files"),
    [
        (GATEWAY, OWN, {}),
        (GATEWAY, OWN, {"cloned/.env": IN_FILE}),
        (OPENAI, {"OPENAI_API_KEY": "sk-or-placeholder"}, {}),
        # Codex ignores the settings of a project that the user has not trusted.
        (GATEWAY, OWN | {"A_KEY": "its"}, {".codex/config.toml": CODEX}),
        (f"{GATEWAY}/../x", OWN | {"OPENAI_BASE_URL": GATEWAY}, {}),
        (OPENAI, OWN | {"OPENAI_API_BASE": GATEWAY}, {}),
        (OPENAI, OWN, {".env": IN_FILE}),
        (GATEWAY, OWN | {"OPENAI_BASE_URL": OTHER}, {".env": IN_FILE}),
        (GATEWAY, OWN | {"LITELLM_API_BASE": GATEWAY}, {}),
    ],
)
def test_an_address_with_no_key_of_its_own_is_refused(found, upstream, variables, files):
    with pytest.raises(AxError, match=r"OPENAI_BASE_URL|_API_KEY"):
        found(upstream, variables, files)


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/openai/deployments/shop/chat/completions", "gpt-5"),
        ("/v1/chat/completions", "llama-3.3-70b"),
        (f"{GATEWAY}/chat/completions", "gpt-5"),
    ],
)
def test_a_record_with_no_upstream_that_went_elsewhere_is_refused(found, path, model):
    with pytest.raises(AxError, match="--model"):
        found("", OWN, {}, path, model=model)


@pytest.mark.parametrize("ending", ["", "/v1", "/v1/messages"])
def test_a_base_url_may_hold_some_of_the_formats_path(found, ending):
    address = f"https://a.example{ending}"
    variables = {"ANTHROPIC_API_BASE": address, "ANTHROPIC_API_KEY": "own"}
    to = found(address, variables, {}, "/v1/messages", "anthropic")
    assert to.flow("/v1/messages", {}).destination.address == "https://a.example/v1/messages"


def test_azure_gets_its_deployment_version_and_key(provider, tmp_path, cli, monkeypatch):
    asked, answer, elsewhere = [], stand_in(lambda received: reply("Yes.")), provider()

    async def azure(http):
        asked.append((http.path_qs, http.headers["api-key"], http.headers.get("authorization")))
        return await answer(http)

    with serving(azure) as url:
        tape, path = Tape(tmp_path), "/openai/deployments/shop/chat/completions"
        tape.add(question(), reply("Old."), f"/x/..{path}", upstream=url)
        command = "try", "--again", f"{tape.path}@0", "--samples", 1
        values = {"AZURE_OPENAI_ENDPOINT": url, "AZURE_OPENAI_API_KEY": "its"}
        for name, value in (values | {"OPENAI_API_VERSION": "2024-10-21"}).items():
            done = cli(*command)
            assert done.status == 2 and name in done.err
            monkeypatch.setenv(name, value)
        assert cli(*command).status == 0
    assert (asked, elsewhere) == ([(f"{path}?api-version=2024-10-21", "its", None)], [])
    assert cli(*command, "--model", "openai:m").status == 0 and len(elsewhere) == 1
