"""The commands that open the app."""

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from shelfscope.app.start import Start
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.cli import output
from shelfscope.hosts import registry
from shelfscope.sources.file_names import CITY_MARK, CONFIG_FILE
from shelfscope.sources.scan import is_a_record
from shelfscope.sources.servers.command_line import named_servers
from shelfscope.sources.snapshot import Options
from shelfscope.sources.workspace import existing

# A folder with one of these opens on the Catalog, and not on a host.
_CATALOG_MARKERS = (CONFIG_FILE, CITY_MARK)


def app_command(args: Namespace) -> int:
    """Open the app."""
    if args.version:
        from importlib.metadata import version

        output.write(f"shelfscope {version('shelfscope')}\n")
        return 0
    return _open(args, existing(args.paths))


def sample() -> Path:
    """The sample folder: inside the installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[2]
    built = package / "sample_shelves"
    return built if built.is_dir() else package.parents[1] / "sample_shelves"


def demo_command(args: Namespace) -> int:
    """Open the app on a scratch copy of the sample."""
    with tempfile.TemporaryDirectory(prefix="shelfscope-demo-") as scratch:
        copy = shutil.copytree(
            sample(), Path(scratch, "sample_shelves"), copy_function=shutil.copyfile
        )
        # The demo leaves nothing behind.
        os.environ.setdefault("SHELFSCOPE_STORE", os.path.join(scratch, "runs.sqlite3"))
        os.environ["PAGER_LOG"] = os.path.join(scratch, "pages.log")
        return _open(args, (str(copy),), Path(copy, "hosts"))


def _start(args: Namespace, paths: tuple[str, ...], sample: Path | None) -> Start:
    options = Options(args.mode, args.ceiling, args.ranking)
    start = Start(paths, options, args.building, args.connect, args.host, model=args.model)
    start = replace(start, servers=named_servers(args.server))
    if sample:
        return replace(start, demo=str(sample))
    if start.servers:
        return start
    if not (args.host or args.paths or any(map(os.path.exists, _CATALOG_MARKERS))):
        from shelfscope.hosts.prediction import likeliest_host

        start = replace(start, host=likeliest_host(start.host_env))
        return replace(start, pane="runs") if _has_recorded_since_the_host_ran(start) else start
    if all(os.path.isfile(path) and is_a_record(path, registry.host_files()) for path in paths):
        return replace(start, pane="runs")
    return start


def _has_recorded_since_the_host_ran(start: Start) -> bool:
    """Whether a recording is newer than the host's last use here. False if there is no host."""
    from shelfscope.runs.recordings.folder import recordings_of

    if start.host is None:
        return False
    last_used = registry.host(start.host).last_used(start.host_env)
    return any(os.path.getmtime(file) > last_used for file in recordings_of(start.host_env.folder))


def _open(args: Namespace, paths: tuple[str, ...], sample: Path | None = None) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        recovery = "In a pipe or a script, use a command: `shelfscope render`, `list` or `check`."
        raise AxError(E_CONFIG, "open the app", "this is not a terminal", recovery)
    # Make background threads release the GIL sooner, so that the UI can draw.
    sys.setswitchinterval(0.001)
    # A change waits for the next frame, so at the usual 60 it waits up to 17 ms.
    os.environ.setdefault("TEXTUAL_FPS", "120")
    from shelfscope.app.main import run_app

    return run_app(_start(args, paths, sample))
