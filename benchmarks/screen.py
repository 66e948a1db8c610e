"""The real app on a pseudo-terminal, timed by when text reaches that terminal. Linux only."""

import contextlib
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.common import SHELFSCOPE, SIZES, WORDS, report, workspace
from benchmarks.terminal import Terminal, running

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("shelfscope")
Empty().run()
"""


def _start(*command: str, content: str = "sent each turn") -> tuple[float, float, float]:
    """Milliseconds to the first frame, to the content, and to the help page for a `?`
    typed at the first frame."""
    with running(*command) as terminal:
        frame = terminal.until("shelfscope")
        filled = frame + terminal.until(content)
    with running(*command) as terminal:
        shown = terminal.until("shelfscope")
        terminal.type("?")
        return frame, filled, shown + terminal.until("Tab moves the focus")


def first_frame(scratch: Path) -> None:
    roots = {f"{size:,} entries": workspace(scratch, size // 2, size // 2) for size in SIZES}
    project = scratch / "on-a-host"
    shutil.copytree(workspace(scratch, 1000, 0) / "skills", project / ".claude/skills")
    under_a_host = "1,000 skills under a host"
    empty, starts = [], defaultdict(list)
    for _ in range(7):
        with running(sys.executable, "-c", _EMPTY_APP) as terminal:
            empty.append(terminal.until("shelfscope"))
        for name, root in roots.items():
            starts[name].append(_start(SHELFSCOPE, str(root)))
        with contextlib.chdir(project):
            starts[under_a_host].append(_start(SHELFSCOPE, content="Your files add"))
    for name, times in starts.items():
        frame, filled, answered = map(median, zip(*times, strict=True))
        note = f"{frame:.0f} ms against {median(empty):.0f} ms"
        report(f"first frame, {name} / empty app", frame / median(empty), "x", None, note)
        report(f"first content, {name}", filled, "ms")
        report(f"the help page, asked for at once, {name}", answered, "ms")


def _save(terminal: Terminal, root: Path, n: int) -> float:
    """An editor's atomic save of a manifest, or of a skill, whose new text must then be drawn."""
    file, text = (
        (
            root / "tools/first.json",
            f'{{"name": "a", "description": "saved{n}x", "inputSchema": {{}}}}',
        )
        if n % 2
        else (
            root / "skills/0/SKILL.md",
            f"---\nname: 0\ndescription: saved{n}x\n---\n" + "body\n" * 1400,
        )
    )
    file.parent.mkdir(exist_ok=True)
    file.with_suffix(".tmp").write_text(text)
    file.with_suffix(".tmp").replace(file)
    return terminal.until(f"saved{n}x")


def _keystrokes(terminal: Terminal) -> float:
    """The last letter of a word, which changes the results. Common words and rare ones."""
    times = []
    for n in range(21):
        terminal.type("\x15" + WORDS[n * 7 + 1] + " " + WORDS[n**2][:-1])
        terminal.rest(0.5)
        terminal.type(WORDS[n**2][-1])
        times.append(terminal.until_quiet())
    return median(times)


def live(scratch: Path) -> None:
    for size, most in ((1_000, 60), (10_000, 150)):
        root = workspace(scratch / "edited", size // 2, size // 2)
        (root / "tools/first.json").write_text('{"name": "a", "inputSchema": {}}')
        (root / "skills/0").mkdir(exist_ok=True)
        (root / "skills/0/SKILL.md").write_text("---\nname: 0\ndescription: first\n---\n")
        with running(SHELFSCOPE, str(root)) as terminal:
            terminal.until("watching")
            # The skill is selected, so its text shows on the left; the tool's shows in the index.
            terminal.type("/skill 0 first\r")
            terminal.rest(0.5)
            terminal.type("\x1b")
            terminal.rest(2)
            times = []
            for n in range(21):
                times.append(_save(terminal, root, n))
                terminal.rest(0.4)
            report(f"save to screen, {size:,} entries", median(times), "ms", most)
            if size == SIZES[-1]:
                _at_the_largest(terminal, root)


def _at_the_largest(terminal: Terminal, root: Path) -> None:
    while terminal.cpu_percent(2) > 50:
        pass
    report("idle, 10,000 entries: share of a core", terminal.cpu_percent(30), "%", 1)
    for n in range(100, 1600):
        _save(terminal, root, n)
    before = terminal.megabytes("VmRSS")
    for n in range(1600, 2600):
        _save(terminal, root, n)
    after = terminal.megabytes("VmRSS")
    report("memory after 1,000 more rebuilds / before", after / before, "x", 1.1, f"{after:.0f} MB")
    terminal.type("/")
    terminal.rest(0.5)
    report("keystroke in the filter, 10,000 entries", _keystrokes(terminal), "ms", 50)
    terminal.type("\x1b")
    terminal.rest(0.5)
    terminal.type("3")
    terminal.rest(0.5)
    terminal.type(WORDS[0])
    report("building the search index, 10,000 entries", terminal.until("Scores"), "ms")
    report("keystroke in Describe, 10,000 entries", _keystrokes(terminal), "ms", 50)
    report("the app, 10,000 entries: peak memory", terminal.megabytes("VmHWM"), "MB", 300)


def switching(scratch: Path) -> None:
    """Memory while the user goes round the panes and the hosts."""
    with running(SHELFSCOPE, "demo") as terminal:
        terminal.until("watching")
        sizes = []
        for _ in range(3):
            for keys in ["1", "2", "3", "\x1b[27u4", "\x1b[27u5", "6", "o"] * 107:
                terminal.type(keys)
                terminal.rest(0.06)
            terminal.until_quiet()
            sizes.append(terminal.megabytes("VmRSS"))
    shown = ", ".join(f"{size:.0f}" for size in sizes)
    report(
        "memory after 2,250 switches / after 1,500", sizes[2] / sizes[1], "x", 1.05, f"{shown} MB"
    )
