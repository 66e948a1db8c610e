import pytest

from tests.app.driver import running
from tests.helpers import tool
from tests.runs.recorded import Tape


@pytest.mark.parametrize(
    ("name", "args", "is_checked"),
    [
        ("weigh", {}, False),
        ("call", {"name": "the potter"}, False),
        ("call", {"name": "weigh", "args": {}}, True),
        ("mcp__shelfscope__weigh", {}, True),
    ],
)
async def test_only_a_run_that_used_the_catalog_is_checked_against_it(ws, name, args, is_checked):
    schema = {"type": "object", "required": ["clay"], "properties": {"clay": {"type": "string"}}}
    ws.write("tools/tools.json", [{**tool("weigh"), "inputSchema": schema}])
    chat = Tape(ws).chat("Weigh the clay.", tools=(name,))
    chat.turn(calls=[(name, args)]).results("Two kilos.").turn("Done.")
    async with running(ws, pane="runs") as ui:
        await ui.until(lambda: ui.app.pane.found.replay)
        await ui.press("down", "down")
        await ui.sees("result")
        in_the_run = ui.screen
        await ui.press("D")
        await ui.sees("tokens")
        if is_checked:
            assert "1 call would fail today" in in_the_run
            assert "1 call would be refused for wrong arguments" in ui.screen
        else:
            assert "today" not in in_the_run + ui.screen and "misfit" not in in_the_run
