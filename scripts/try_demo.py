"""Takes the tour of an installed `shelfscope demo` on a terminal, away from the checkout."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.terminal import running

# A word of each caption, which a step shows only if it has worked. Single words are
# looked for, because a line may break between any two.
CAPTION_WORDS = ("db-migration's", "harmless", "out.", "twice.", "Why?", "blame:", "it?", "test.")

os.chdir("/")
with running(sys.argv[1], "demo") as terminal:
    terminal.until("watching")
    for word in (*CAPTION_WORDS, "agent.py"):
        terminal.type(">")
        terminal.until(word)
    terminal.type("q")
    if status := terminal.exit_status():
        sys.exit(f"the demo exited with {status}")
print("the demo runs")
