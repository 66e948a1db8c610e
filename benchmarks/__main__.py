"""python -m benchmarks [SECTION...] [--retrieval FOLDER]"""

import argparse
import compileall
import os
import platform
import tempfile
from pathlib import Path

import shelfscope
from benchmarks import commands, retrieval, screen

SECTIONS = {
    "render": commands.render,
    "scale": commands.scale,
    "frame": screen.first_frame,
    "live": screen.live,
    "ledger": commands.ledger,
    "serve": commands.serve,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--retrieval", type=Path, metavar="FOLDER", help="score the rankings on its sets"
    )
    args = parser.parse_args()
    if unknown := set(args.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    # As pip does for an installed package, and has done for what it is measured against.
    compileall.compile_dir(Path(shelfscope.__file__).parent, quiet=1)
    if args.retrieval:
        retrieval.score(args.retrieval)
    with tempfile.TemporaryDirectory(prefix="shelfscope-bench-") as scratch:
        os.environ["SHELFSCOPE_STORE"] = f"{scratch}/runs.sqlite3"
        for name in args.sections or ([] if args.retrieval else SECTIONS):
            SECTIONS[name](Path(scratch))


main()
