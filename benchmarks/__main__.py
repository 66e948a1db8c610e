"""python -m benchmarks [SECTION...] [--retrieval FOLDER]"""

import argparse
import compileall
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

import shelfscope
from benchmarks import (
    answers,
    causes,
    commands,
    edits,
    hosts,
    listings,
    plugin,
    recorder,
    retrieval,
    run_filter,
    runs,
    screen,
    search,
)

SECTIONS = {
    "render": commands.render,
    "scale": commands.scale,
    "check": commands.check,
    "frame": screen.first_frame,
    "live": screen.live,
    "switching": screen.switching,
    "ledger": commands.ledger,
    "serve": commands.serve,
    "predict": hosts.predict,
    "ask": hosts.ask,
    "stored": runs.stored,
    "restart": runs.restart,
    "hybrid": retrieval.hybrid,
    "listings": listings.listings,
    "search": search.search,
    "transcripts": runs.transcripts,
    "long-run": runs.long_run,
    "pages": runs.pages,
    "run-filter": run_filter.keystroke,
    "follow": recorder.live,
    "answers": answers.answers,
    "causes": causes.causes,
    "proxy": recorder.proxy,
    "memory": recorder.memory,
    "large-request": recorder.large_request,
    "many-turns": recorder.many_turns,
    "plugin": plugin.beside_pytest_recording,
    "blame": recorder.blame,
    "edits": edits.edited_request,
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
        # No benchmark meets this machine's own hosts, or their files.
        os.mkdir(f"{scratch}/bin")
        for program in filter(None, map(shutil.which, ("node", "unshare", "git"))):
            os.symlink(program, f"{scratch}/bin/{os.path.basename(program)}")
        for name in [
            name for name in os.environ if re.match("CLAUDE|CODEX|GEMINI|OPENCODE|XDG_", name)
        ]:
            del os.environ[name]
        os.environ.update(HOME=f"{scratch}/home", PATH=f"{scratch}/bin")
        os.mkdir(os.environ["HOME"])
        for name in args.sections or ([] if args.retrieval else SECTIONS):
            SECTIONS[name](Path(scratch))


main()
