"""The entry point, and the one place where an error becomes an exit status."""

import importlib
import os
import sys
from collections.abc import Sequence

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.cli import output
from shelfscope.cli.output_files import check_output_files
from shelfscope.cli.parser import parse

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def _start_log(file: str, command: str) -> None:
    import logging

    from shelfscope.base.log import log

    try:
        handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        subject, recovery = f"{file}: {error.strerror}", "Give --log a file that you may write."
        raise AxError(E_CONFIG, "open the log", subject, recovery) from None
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(module)s: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.info("%s, on Python %s", command, sys.version)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        check_output_files(args)
        if args.log:
            _start_log(args.log, args.command)
        module = importlib.import_module(f"shelfscope.cli.commands.{args.module}")
        status: int = getattr(module, f"{args.command.replace('-', '_')}_command")(args)
        return status
    except AxError as error:
        output.say(f"shelfscope: {error}")
        return 2 if error.code == E_CONFIG else 1
    except BrokenPipeError:
        # Otherwise Python reports the broken pipe again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        from shelfscope.base.log import log

        log.exception("the command failed")
        if not isinstance(error, OSError):
            raise
        # Such as a full disk under the output or a scratch folder.
        output.say(f"shelfscope: {error.filename or 'cannot go on'}: {error.strerror or error}")
        return 2
