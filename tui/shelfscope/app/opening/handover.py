"""Textual's taking over of a terminal that already shows the first screen. Not for Windows."""

import sys

assert sys.platform != "win32"

from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver

from shelfscope.app.live_app import LiveApp
from shelfscope.app.opening.terminal import ALTERNATE_SCREEN, HeldTerminal


def driver_after(terminal: HeldTerminal, app: LiveApp) -> type[Driver]:
    """A driver that leaves the picture standing until the app can draw all of it."""

    class TakingOver(LinuxDriver):
        @property
        def is_headless(self) -> bool:
            # Textual sends a headless driver no frames, and its first has empty pages.
            return not app.is_laid_out

        def write(self, data: str) -> None:
            # Entering the alternate screen again would clear it.
            if terminal.is_handed_over or data != ALTERNATE_SCREEN:
                super().write(data)

        def start_application_mode(self) -> None:
            super().start_application_mode()  # type: ignore[no-untyped-call]
            if not terminal.is_handed_over:
                # The modes that it puts back, for the editor and at the end.
                self.attrs_before = terminal.usual_modes
                terminal.is_handed_over = True

    return TakingOver
