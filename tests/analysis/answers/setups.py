"""A heavy user's set-up of Claude Code."""

import os
import re
from datetime import date, timedelta
from pathlib import Path

from tests.helpers import jsonl
from tests.runs.test_show import result, said, turn


def plugin(home, name, skills, description="Does a thing."):
    """Installs and enables a plugin from a marketplace that is a folder."""
    market, key = home / "market", f"{name}@shed"
    for skill in skills:
        home.skill(f"market/{name}/skills/{skill}", description)
    home.write(f"market/{name}/.claude-plugin/plugin.json", {"name": name})
    names = sorted(path.name for path in market.iterdir() if not path.name.startswith("."))
    listed = [{"name": each, "source": f"./{each}"} for each in names]
    home.write(
        "market/.claude-plugin/marketplace.json",
        {"name": "shed", "owner": {"name": "shed"}, "plugins": listed},
    )
    known = {"source": {"source": "directory", "path": str(market)}, "installLocation": str(market)}
    home.write(
        ".claude/plugins/known_marketplaces.json",
        {"shed": known | {"lastUpdated": "2026-01-01T00:00:00Z"}},
    )
    installed = {f"{n}@shed": [{"scope": "user", "installPath": str(market / n)}] for n in names}
    home.write(".claude/plugins/installed_plugins.json", {"version": 2, "plugins": installed})
    home.write(".claude/settings.json", {"enabledPlugins": dict.fromkeys(installed, True)})
    return key


def transcript(home, ws, *calls, number=0, typed=None):
    """One run in the folder, on the day `number` of the year, which makes each call once."""
    lines = [said(0, typed, cwd=str(ws), uuid=f"typed{number}")] if typed else []
    for n, (tool, args) in enumerate(calls, 100 * number):
        lines += [
            turn(
                2 * n,
                9000,
                1000,
                [(f"c{n}", tool, args)],
                "claude-sonnet-4-5",
                seconds=n % 60,
                cwd=str(ws),
            )
        ]
        lines += [result(2 * n + 1, f"c{n}") | {"timestamp": lines[-1]["timestamp"]}]
    for line in lines:
        line["timestamp"] = f"{date(2026, 1, 1) + timedelta(number)}{line['timestamp'][10:]}"
    session = f"00000000-0000-4000-8000-{number:012d}"
    folder = re.sub("[^A-Za-z0-9]", "-", str(ws))
    home.write(
        f".claude/projects/{folder}/{session}.jsonl",
        jsonl(*(x | {"sessionId": session} for x in lines)),
    )


def backdate(*folders):
    """Makes every file older than every run."""
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        os.utime(path, (1e9, 1e9), follow_symlinks=False)


def history(home, ws, *calls, days=5):
    """A run on each of several days, all after the files were written."""
    for number in range(days):
        transcript(home, ws, *calls, number=number)
    backdate(home, ws)
