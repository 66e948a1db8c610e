"""Regenerates the pictures in docs/ from the real app, on a copy of the sample."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.app.driver import Driver, running  # noqa: E402
from tests.helpers import SAMPLE, Folder  # noqa: E402


def save(ui: Driver, name: str) -> None:
    svg = ui.app.export_screenshot(title="shelfscope demo")
    # The pictures fetch no font, and keep their spaces in every viewer.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    (ROOT / "docs" / f"{name}.svg").write_text(svg, "utf-8")


async def main(scratch: str) -> None:
    os.environ.update(SHELFSCOPE_STORE=f"{scratch}/runs.sqlite3", PAGER_LOG=f"{scratch}/pages.log")
    sample = Folder(shutil.copytree(SAMPLE, f"{scratch}/sample_shelves"))
    os.environ.update(HOME=str(sample / "hosts/home"), PATH=f"{scratch}/bin")
    async with running(sample / "hosts/shop", (112, 32), host="claude-code") as ui:
        await ui.sees("Your files add", "[ ] triage")
        await ui.press("1", "down", "space")
        await ui.sees("1 off: saves")
        save(ui, "host")
    async with running(sample, (112, 26)) as ui:
        await ui.press("c", "y")
        await ui.until(lambda: ui.state.snapshot.view.tool("pager_page"))
        await ui.press("4", *'pager_page {"message": "down"}', "enter")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.answered(0)
        await ui.press("ctrl+r")
        await ui.answered(1)
        ui.app.clear_notifications()
        await ui.sees("duplicate")
        save(ui, "claim")
    os.environ.update(SHELFSCOPE_STORE=f"{scratch}/empty.sqlite3")
    async with running(sample, (124, 36), pane="runs") as ui:
        runs = ui.app.pane
        await ui.until(lambda: runs.show_run(lambda run: run.about.startswith("Triage")))
        await ui.sees("agent/agent.py:22")
        runs.run_view.action_next_view(1)
        runs.run_view.panel.go_to(min(runs.found.breaks))
        await ui.sees("Time: 12:01", "prompts/tone.md")
        save(ui, "runs")
    async with running(sample, (124, 30)) as ui:
        await ui.select("skill api-review")
        await ui.sees("Findings (1 warning)")
        sample.edit(
            "skills/api-review/SKILL.md", "for breaks", "for anything that breaks old clients"
        )
        await ui.press("d")
        await ui.sees("Knock-on effects")
        save(ui, "diff")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
