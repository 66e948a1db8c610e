"""The real hosts' own tool searches."""

import pytest

from tests.helpers import WIRE_SERVER
from tests.hosts import real


@real.needs_hosts
@pytest.mark.parametrize(
    ("host", "model"), [("claude-code", []), ("codex", ["--model", "gpt-5.5"])]
)
def test_a_host_searches_and_takes_the_probes_and_no_tool_acts(ws, home, host, model):
    ws.git("init")
    real.declare_server(host, ws, home, "kiln", WIRE_SERVER, ws.acts_file)
    flags = ("--host", host, "--ask", "--json", *model)
    assert real.shelfscope("describe", "fail", ws, *flags).json["hits"][0] == {
        "name": "mcp__kiln__fail"
    }
    ws.config(
        '[[probe]]\nask = "fail"\nexpect = "kiln_fail"\n[[probe]]\nask '
        '= "fail"\nexpect = "act"\nwithin = 1'
    )
    (failed,) = [
        f for f in real.shelfscope("check", ws, *flags).json if f["code"] == "probe-failed"
    ]
    assert (failed["line"], "first is mcp__kiln__fail" in failed["message"], ws.acts) == (
        4,
        True,
        [],
    )


@real.needs_hosts
@pytest.mark.parametrize("host", ["codex", "opencode"])
def test_a_host_or_a_model_with_no_search_says_so(ws, home, host):
    real.declare_server(host, ws, home, "kiln", WIRE_SERVER, ws.acts_file)
    done = real.shelfscope("describe", "fail", ws, "--host", host, "--ask")
    assert (done.status, "no tool search" in done.err) == (1, True)
