"""Running the app: read, show the first screen, and only then start Textual."""

import contextlib
import sys
from concurrent.futures import wait
from typing import TYPE_CHECKING

from shelfscope.app.first_reading import FirstReading, Start

if TYPE_CHECKING:
    from shelfscope.app.main import Shelfscope

# A longer reading shows its progress in an empty picture.
_SECONDS_BETWEEN_PICTURES = 0.2
# The picture of a smaller screen is not worth its special cases.
_LEAST_WIDTH, _LEAST_HEIGHT = 40, 14


def run_app(start: Start) -> int:
    """Returns the exit status. Raises an AxError if an option cannot be met."""
    # The picture is of the Resident pane.
    if sys.platform != "win32" and not start.pane:
        return _run_after_a_picture(start)
    with contextlib.closing(FirstReading(start)) as reading:
        return _run(_app(reading))


if sys.platform != "win32":

    def _run_after_a_picture(start: Start) -> int:
        # Before the reading starts: beside a long one, these imports take five times as long.
        from shelfscope.app.opening.picture import picture
        from shelfscope.app.opening.terminal import HeldTerminal

        with contextlib.closing(FirstReading(start)) as reading, HeldTerminal() as terminal:
            while True:
                is_read = wait([reading.outcome], _SECONDS_BETWEEN_PICTURES).done
                state, (width, height) = reading.state, terminal.console.size
                if state.built.cannot_open:
                    raise state.built.cannot_open
                if state.built.broken or width < _LEAST_WIDTH or height < _LEAST_HEIGHT:
                    break
                seen, has_tour = reading.workspace.paths_seen, bool(start.demo)
                terminal.show(picture(state, terminal.console, seen, has_tour))
                # Only the app can answer a key, so one ends the wait for a huge folder.
                if is_read or terminal.has_a_key():
                    break
            from shelfscope.app.opening.handover import driver_after

            app = _app(reading)
            app.driver_class = driver_after(terminal, app)
            return _run(app)


def _app(reading: FirstReading) -> "Shelfscope":
    from shelfscope.app.main import Shelfscope

    if reading.start.demo:
        from shelfscope.app.tour import Demo

        return Demo(reading)
    return Shelfscope(reading)


def _run(app: "Shelfscope") -> int:
    error = app.run()
    if error:
        raise error
    return app.return_code or 0
