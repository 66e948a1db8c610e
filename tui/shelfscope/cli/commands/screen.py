"""The commands that open the app."""

import os
import shutil
import signal
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from shelfscope.app.first_reading import LIKELIEST, Start
from shelfscope.app.opening.run import run_app
from shelfscope.cli import output
from shelfscope.core.errors import E_CONFIG, AxError
from shelfscope.hosts import registry
from shelfscope.sources.file_names import CITY_MARK, CONFIG_FILE
from shelfscope.sources.scan import is_a_record
from shelfscope.sources.snapshot import Options
from shelfscope.sources.workspace import existing

# A folder with one of these opens on the Catalog, and not on a host.
_OWN_SET_UP = (CONFIG_FILE, CITY_MARK)
_MOST_SECONDS_TO_LEAVE = 5


def app_command(args: Namespace) -> int:
    """Open the app."""
    if args.version:
        from importlib.metadata import version

        output.write(f"shelfscope {version('shelfscope')}\n")
        return 0
    return _open(args, existing(args.paths))


def sample() -> Path:
    """A built package holds the sample; in a checkout it lies at the top."""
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
        os.environ.setdefault("PAGER_LOG", os.path.join(scratch, "pages.log"))
        return _open(args, (str(copy),), Path(copy, "hosts"))


def _start(args: Namespace, paths: tuple[str, ...], sample: Path | None) -> Start:
    options = Options(args.mode, args.ceiling, args.ranking)
    start = Start(paths, options, args.building, args.connect, args.host)
    if sample:
        return start._replace(demo=str(sample))
    if not (args.host or args.paths or any(map(os.path.exists, _OWN_SET_UP))):
        return start._replace(host=LIKELIEST)
    if all(os.path.isfile(path) and is_a_record(path, registry.host_files()) for path in paths):
        return start._replace(pane="runs")
    return start


def _leave(number: int, frame: object) -> None:
    """Leaving by an exception lets the demo's copy be removed, and the terminal be restored."""
    if sys.platform != "win32":
        # Textual can wait for ever on a terminal that is gone. The alarm's signal ends the process.
        signal.alarm(_MOST_SECONDS_TO_LEAVE)
    sys.exit(128 + number)


def _open(args: Namespace, paths: tuple[str, ...], sample: Path | None = None) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        recovery = "In a pipe or a script, use a command: `shelfscope render`, `list` or `check`."
        raise AxError(E_CONFIG, "open the app", "this is not a terminal", recovery)
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), _leave)
    # Background threads hand the interpreter back to the screen sooner.
    sys.setswitchinterval(0.001)
    # A change waits for the next frame, so at the usual 60 it waits up to 17 ms.
    os.environ.setdefault("TEXTUAL_FPS", "120")
    return run_app(_start(args, paths, sample))
