"""Runs an installed `shelfscope demo` on a terminal, away from the checkout, and quits it."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.terminal import running

os.chdir("/")
with running(sys.argv[1], "demo") as terminal:
    terminal.until("List recent commits")
    terminal.type("5")
    terminal.until("Triage")
    terminal.type("\r")
    terminal.until("was carried for")
    terminal.type("c")
    terminal.until("Connect pager?")
    terminal.type("y")
    terminal.until("pager is connected")
    terminal.type("q")
    if status := terminal.exit_status():
        sys.exit(f"the demo exited with {status}")
print("the demo runs")
