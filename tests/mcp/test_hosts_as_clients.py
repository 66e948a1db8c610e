"""`serve`, with each real host as its client."""

import json
import sys

import pytest

from tests.helpers import SHELFSCOPE, Folder
from tests.hosts import real


@real.needs_hosts
@pytest.mark.parametrize("host", real.HOSTS)
def test_a_host_lists_the_doors(host, ws, home, tmp_path):
    served = Folder(tmp_path / "served")
    served.skill("mix", "Mixes a glaze.")
    ws.git("init")
    assert SHELFSCOPE[0] == sys.executable
    real.declare_server(host, ws, home, "shelfscope", *SHELFSCOPE[1:], "serve", served.path)
    home.write(".claude/settings.json", json.dumps({"enableAllProjectMcpServers": True}))
    names = [entry["name"] for entry in real.ask(host, ws)["entries"] if entry["kind"] == "tool"]
    assert any("shelfscope" in name and name.endswith("describe") for name in names)
