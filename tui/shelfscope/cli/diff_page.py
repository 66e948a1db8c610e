"""Writes the page of `diff --html`, which names the two sides for a reader who has neither."""

import os
from argparse import Namespace

from shelfscope.analysis.changes.comparison import Comparison
from shelfscope.base.findings import from_os
from shelfscope.cli import output
from shelfscope.html.page import write_page
from shelfscope.html.prompt_data import diff_data
from shelfscope.runs.library import split_turn


def write_diff_page(args: Namespace, found: Comparison) -> None:
    """Write the comparison to the file that --html names, and say what was redacted."""
    if args.git:
        paths = ", ".join(map(_side_name, args.paths or ["."]))
        before, after = f"{paths}, at the git revision {args.git}", f"{paths}, as it is now"
    else:
        before, after = map(_side_name, [*args.paths, "."][:2])
    output.say(write_page(args.html, diff_data(found, before, after), not args.no_redact))


def _side_name(given: str) -> str:
    """Such as "the folder ~/shop" or "turn 3 of run.jsonl"."""
    if os.path.isdir(given):
        return f"the folder {from_os(os.path.abspath(given))}"
    name, turn = split_turn(given)
    name = from_os(name) if os.path.exists(name) else f"run {name}"
    return name if turn is None else f"turn {turn} of {name}"
