"""Reading a host's request, with requests in our own words. No host is needed."""

from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.hosts.reading import read_request
from shelfscope.prompts.context import Evidence
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.sources.file_cache import FileCache


def read(host, ws, request):
    prediction = predict(host, HostEnvironment(str(ws), FileCache()))
    return read_request(host, request, prediction, Evidence.RECORDED)


def test_of_two_equal_skills_the_listed_path_decides(ws):
    for root in (".claude", ".opencode"):
        ws.skill(f"{root}/skills/mix", "Mixes a glaze.")
    for root in (".claude", ".opencode"):
        file = str(ws / f"{root}/skills/mix/SKILL.md")
        row = (
            "  <skill>\n    <name>mix</name>\n    <description>Mixes a glaze.</description>\n"
            f"    <location>{file}</location>\n  </skill>\n"
        )
        context = read("opencode", ws, Request((Block("system", row),)))
        assert [part.source for part in context.parts] == [file]


def test_a_tool_belongs_to_the_server_with_the_longest_matching_name(ws):
    server = {"type": "local", "command": ["kiln"]}
    ws.write("opencode.json", {"mcp": {"kiln": server, "kiln_log": server}})
    tools = tuple(SentTool(name, "", "{}") for name in ("kiln_log_read", "kiln_fire"))
    context = read("opencode", ws, Request(tools=tools))
    assert [part.owner for part in context.parts] == ["server kiln_log", "server kiln"]
