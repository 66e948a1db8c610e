"""Checks the files that a command's flags would write, before the command does any work."""

import os
import re
from argparse import Namespace

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.files import OutputKind, check_output, head_of, is_stream

_FLAGS_THAT_WRITE = ("log", "html", "write-baseline", "out", "export")
_FIRST_LINE_OF_A_LOG = re.compile(rb"[\d-]+ [\d:,]+ INFO \w+: \S+, on Python ")
_LOG = OutputKind("log", lambda file: bool(_FIRST_LINE_OF_A_LOG.match(head_of(file))))


def check_output_files(args: Namespace) -> None:
    """Raise an AxError if a flag names a file that is not ours to write.

    `record` checks the content of its own `--out`, and `show` that of `--export`.
    """
    given = {flag: getattr(args, flag.replace("-", "_"), None) for flag in _FLAGS_THAT_WRITE}
    files = {flag: file for flag, file in given.items() if file and not is_stream(file)}
    _refuse_a_shared_file(files)
    if "log" in files:
        check_output(files["log"], _LOG)
    if "html" in files:
        from shelfscope.html.page import PAGE

        check_output(files["html"], PAGE)
    if "write-baseline" in files:
        from shelfscope.gate.baseline import BASELINE

        check_output(files["write-baseline"], BASELINE)


def _refuse_a_shared_file(files: dict[str, str]) -> None:
    flag_of: dict[str, str] = {}
    for flag, file in files.items():
        first = flag_of.setdefault(os.path.realpath(file), flag)
        if first != flag:
            subject = f"--{first} and --{flag} both name it"
            raise AxError(E_CONFIG, f"write {file}", subject, "Give each a file of its own.")
