"""Real clients record and replay, however and whenever they are made."""

from tests.helpers import ROOT

SDKS = """
import os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
import anthropic, openai, pytest
from google import genai
from pydantic_ai import Agent
import conftest

pytestmark = pytest.mark.shelfscope
claude, gpt, gemini = anthropic.Anthropic(), openai.OpenAI(), genai.Client()
agent = Agent("openai-chat:m1")
SAID = [{"role": "user", "content": "Hello."}]

@agent.tool_plain
def weigh(item: str) -> str:
    return "300 g"

@pytest.mark.parametrize("stream", [False, True])
class TestSdks:
    def test_anthropic(self, stream):
        got = claude.messages.create(model="m1", max_tokens=9, messages=SAID, stream=stream)
        parts = [e.delta for e in got if e.type == "content_block_delta"] if stream else got.content
        assert "".join(part.text for part in parts) == "Heard: Hello."

    def test_chat(self, stream):
        got = gpt.chat.completions.create(model="m1", messages=SAID, stream=stream)
        parts = [c.delta for e in got for c in e.choices] if stream else [got.choices[0].message]
        assert "".join(part.content or "" for part in parts) == "Heard: Hello."

    def test_responses(self, stream):
        got = gpt.responses.create(model="m1", input="Hello.", stream=stream)
        assert (list(got)[-1].response if stream else got).output_text == "Heard: Hello."

    def test_gemini(self, stream):
        ask = gemini.models.generate_content_stream if stream else gemini.models.generate_content
        got = ask(model="m1", contents="Hello.")
        assert "".join(part.text or "" for part in (got if stream else [got])) == "Heard: Hello."

@pytest.mark.asyncio
async def test_pydantic_ai(shelfscope):
    assert (await agent.run("Weigh the mug.")).output == "Heard: 300 g"
    assert [(call.name, call.args) for call in shelfscope.calls] == [("weigh", {"item": "mug"})]
    assert [len(body["messages"]) for body in shelfscope.requests] == [1, 3]

def test_clients_from_before_the_plug_in():
    assert conftest.gpt.responses.create(model="m1", input="A").output_text == "Heard: A"
    assert conftest.gemini.models.generate_content(model="m1", contents="B").text == "Heard: B"

def test_threads_and_a_subprocess():
    from agent import ask
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, "abcd")) == [f"Heard: {letter}" for letter in "abcd"]
    code = "import agent; assert agent.ask('child') == 'Heard: child'"
    subprocess.run([sys.executable, "-c", code], check=True)
"""
EARLY_CLIENTS = """
import openai
from google import genai
pytest_plugins = ["shelfscope.pytest_plugin"]
gpt, gemini = openai.OpenAI(api_key="test"), genai.Client(api_key="test")
"""
MIXED = """
import os, pytest, agent

@pytest.fixture(scope="session")
def shared_url():
    return os.environ["OPENAI_BASE_URL"]

def test_unmarked_first(shared_url):
    assert os.environ["OPENAI_BASE_URL"] == {url!r}
    assert "shelfscope-placeholder" not in os.environ.values()
    assert agent.ask("unmarked") == "Heard: unmarked"

@pytest.mark.shelfscope
def test_marked(shared_url, monkeypatch):
    monkeypatch.setattr(agent, "URL", shared_url)
    assert agent.ask("marked") == "Heard: marked"

def test_unmarked_last(shared_url):
    test_unmarked_first(shared_url)
"""


def test_the_sdks_record_and_then_replay_with_no_key(project, store_path):
    project.write(test_sdks=SDKS, conftest=EARLY_CLIENTS)
    project.record("-p", "asyncio").assert_outcomes(passed=11)
    recorded = project.recordings()
    assert len(recorded) == 11 and len(project.seen) == 17
    project.run("-p", "asyncio").assert_outcomes(passed=11)
    assert project.seen == [] and project.recordings() == recorded
    assert not store_path.parent.exists()


def test_unmarked_tests_are_left_as_they_were_also_under_xdist(project):
    project.write(test_mixed=MIXED.format(url=f"{project.url}/v1"))
    project.record().assert_outcomes(passed=3)
    ((name, text),) = project.recordings().items()
    assert name == "test_marked.json" and "unmarked" not in text
    for flags in ([], ["-p", "xdist", "-n2"]):
        project.run(*flags).assert_outcomes(passed=3)
        assert [each.request.blocks[-1].text for each in project.seen] == ["unmarked"] * 2


def test_a_dotenv_file_gives_the_key_and_cannot_undo_the_address(project):
    (project.path / ".env").write_text(f"OPENAI_BASE_URL={project.url}/v1\nGEMINI_API_KEY=own\n")
    project.write(
        test_env="""
        import dotenv, os
        dotenv.load_dotenv()
        assert os.environ["GEMINI_API_KEY"] == "own"
        dotenv.load_dotenv(override=True)
        import agent
        def test_it(shelfscope):
            agent.ask("Hello.")
            assert len(shelfscope.requests) == 1
        """
    )
    project.run("--shelfscope-record=new").assert_outcomes(passed=1)


def test_a_live_test_that_skips_without_a_key_still_skips(project):
    project.write(
        test_live="""
        import os, pytest
        import agent
        HAS_KEY = "OPENAI_API_KEY" in os.environ
        @pytest.mark.skipif(not os.getenv("OPENAI_API_KEY"), reason="no key")
        def test_by_getenv():
            assert agent.ask("live") == "Heard: live"
        @pytest.mark.skipif(not HAS_KEY, reason="no key")
        def test_by_a_constant():
            assert agent.ask("live") == "Heard: live"
        """
    )
    project.run().assert_outcomes(skipped=2)
    project.run(is_online=True).assert_outcomes(passed=2)


def test_a_run_with_no_request_never_imports_the_http_library(project):
    project.write(test_plain="import sys\ndef test_it(): assert 'aiohttp' not in sys.modules")
    project.run().assert_outcomes(passed=1)


def test_the_example_in_the_docs_records_and_replays(project):
    page = (ROOT / "docs/pytest.md").read_text("utf-8")
    example = page.split("```python test\n")[1].split("```")[0]
    project.write(shop="import agent\nrun = agent.ask")
    project.write(test_refund=example.replace('["lookup_order", "create_replacement"]', "[]"))
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert (project.path / "recordings/test_refund/test_broken_mug.json").exists()
