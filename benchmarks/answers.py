"""`why`, `trim` and marking a row, for a heavy user of Claude Code."""

import random
import shutil
from pathlib import Path
from statistics import median

from benchmarks.commands import measure
from benchmarks.common import SHELFSCOPE, prose, report
from benchmarks.terminal import running
from tests.analysis.answers.setups import backdate, plugin, transcript
from tests.helpers import Folder


def answers(scratch: Path) -> None:
    """200 skills of the user's, 100 more in 10 plugins, and 200 runs of 50 turns."""
    home, project, rng = Folder(Path.home()), Folder(scratch / "heavy"), random.Random(5)
    for n in range(200):
        project.skill(f".claude/skills/skill-{n}", prose(rng, 30))
        calls = [("Skill", {"skill": f"skill-{rng.randrange(40)}"}) for _ in range(50)]
        transcript(home, project, *calls, number=n)
    for n in range(10):
        plugin(home, f"plugin-{n}", [f"part-{k}" for k in range(10)], prose(rng, 30))
    backdate(home, project)
    why = [SHELFSCOPE, "why", "skill-7", str(project)]
    trim = [SHELFSCOPE, "trim", str(project), "--host", "claude-code"]
    for name, (seconds, _), most in zip(("why", "trim"), measure(why, trim), (1, 3), strict=True):
        report(name, seconds, "s", most)
    with running(SHELFSCOPE, str(project), "--host", "claude-code") as terminal:
        terminal.until("never used")
        terminal.type("1")
        terminal.rest(3)
        times = []
        for n in range(1, 12):
            terminal.type(" ")
            times.append(terminal.until(f"{n} off: "))
            terminal.type("j")
            terminal.rest(0.3)
        report("marking a row", median(times), "ms", 100)
    shutil.rmtree(home / ".claude")
