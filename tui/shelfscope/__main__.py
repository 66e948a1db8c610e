"""The program's entry point, also as `python -m shelfscope`."""

import gc
import os
import signal
import sys

_ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT")


def run() -> None:
    """Run one command. A signal interrupts it as Ctrl-C does, so that it cleans up first."""
    # Loading creates many small objects and few cycles, so collect garbage less often.
    gc.set_threshold(200_000, 20, 100)
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    try:
        for number in (getattr(signal, name) for name in _ENDING_SIGNALS if hasattr(signal, name)):
            # Under nohup SIGHUP is ignored, and must stay so.
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, interrupt)
        if "_ARGCOMPLETE" in os.environ:
            from shelfscope.cli.commands.completion import complete

            complete()
        from shelfscope.cli.main import main

        status = main()
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except RuntimeError as error:
        # Python 3.11 wraps an interrupt that comes while a class is being made.
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        status = 128 + signal.SIGINT
    finally:
        if received:
            # The parent learns that the signal ended it, whatever error the interrupt became.
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])
    sys.exit(status)


if __name__ == "__main__":
    run()
