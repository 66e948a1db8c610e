"""Parses the command line, and refuses options that do not go together."""

import argparse
import os
from collections.abc import Sequence
from typing import NoReturn

from shelfscope.base.errors import nearest
from shelfscope.base.findings import from_os
from shelfscope.base.text import visible
from shelfscope.cli.command_table import APP, COMMANDS, JOBS
from shelfscope.cli.options import options_of

_NO_WORKSPACE = ("fetch-model", "completion", "record")
_CATALOG_OPTIONS = ("mode", "ceiling", "ranking", "building", "connect", "server")
# These commands are about hosts and runs. They take the Catalog's options, but do not list them.
_NOT_ABOUT_THE_CATALOG = ("runs", "show", "why", "trim")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def _epilog(name: str) -> str:
    if name:
        return f"example:\n  shelfscope {COMMANDS[name].example}"
    return (
        "examples:\n  shelfscope\n  shelfscope demo\n  shelfscope record -- python agent.py\n\n"
        "exit status: 0 done, 1 refused or a check failed, 2 bad usage or configuration"
    )


def _overview() -> str:
    """The commands, by the job that they serve."""
    lines = [APP.summary, "With no command, the app opens. `shelfscope COMMAND --help` says more."]
    for job, names in JOBS.items():
        lines += ["", f"{job}:", *(f"  {name:<13}{COMMANDS[name].summary}" for name in names)]
    return "\n".join(lines)


def parser_of(name: str) -> argparse.ArgumentParser:
    """The parser of one command, or with an empty name of the app."""
    command = COMMANDS.get(name, APP)
    parser = _Parser(
        f"shelfscope {name}".strip(),
        usage=None if name else "shelfscope [COMMAND] [OPTIONS] [PATH…]",
        description=command.summary if name else _overview(),
        epilog=_epilog(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(
        module=command.module, command=name or "app", host_args=(), host=None, model=None, server=[]
    )
    if name == "record":
        parser.usage = "%(prog)s [OPTIONS] [-- COMMAND…]"
        parser.set_defaults(paths=[], everywhere=False, building=None)
        parser.add_argument("stray", nargs="*", help=argparse.SUPPRESS)
    if command.subject:
        metavar, about = command.subject
        choices = ("bash", "zsh", "fish") if name == "completion" else None
        parser.add_argument(
            "subject",
            metavar=metavar,
            help=about,
            type=from_os,
            choices=choices,
            nargs="?" if name in ("try", "show") else None,
        )
    metavar, about = {
        "diff": (
            "OLD [NEW]",
            "folders, requests, runs, RUN@N or a saved `context --json`; NEW is . by default",
        ),
        "why": ("FOLDER", "the folder that the host or your agent starts in (default: .)"),
        "trim": ("FOLDER", "the folder that the host starts in (default: .)"),
        "runs": ("PATH", "a project's folder, or a file of runs (default: .)"),
        "context": (
            "PATH",
            "a workspace or, with --host, the folder that the host starts in (default: .); "
            "arguments after -- go to the host",
        ),
    }.get(name, ("PATH", "a folder, shelfscope.toml, manifest, skill or recorded run (default: .)"))
    if name not in ("demo", *_NO_WORKSPACE):
        parser.add_argument("paths", nargs="*", metavar=metavar, help=about)
    options = options_of(name)
    for option in (*command.options.split(), "log"):
        parser.add_argument(f"--{option}", **options[option])
    if name in _NOT_ABOUT_THE_CATALOG:
        for option in _CATALOG_OPTIONS:
            parser.add_argument(f"--{option}", **options[option]).help = argparse.SUPPRESS
    elif name not in _NO_WORKSPACE:
        group = parser.add_argument_group(
            "options for the Catalog, shelfscope's own short list of skills and tools"
        )
        for option in _CATALOG_OPTIONS:
            group.add_argument(f"--{option}", **options[option])
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with the `module` and `command` that do the work."""
    name = argv[0] if argv and argv[0] in COMMANDS else ""
    parser, rest = parser_of(name), list(argv[bool(name) :])
    if "--" not in rest:
        args = parser.parse_intermixed_args(rest)
    elif name in ("context", "record") or "--ask" in rest[: rest.index("--")]:
        args = parser.parse_intermixed_args(rest[: rest.index("--")])
        args.host_args = rest[rest.index("--") + 1 :]
    else:
        # Intermixed parsing lets flags stand between PATHs, but mishandles `--` before Python 3.13.
        args = parser.parse_args(rest)
    if getattr(args, "timeout", 0) is None:
        args.timeout = 120 if name == "try" or getattr(args, "try_probes", False) else 45
    misuse = _misuse(name, args)
    if misuse:
        parser.error(misuse)
    return args


def _misuse_of_runs(args: argparse.Namespace) -> str | None:
    shaping = [f"--{flag}" for flag in ("grep", "sort", "by") if getattr(args, flag)]
    filters = [f"--{flag}" for flag in ("since", "until", "tool", "failed") if getattr(args, flag)]
    if args.delete is not None and (filters or shaping):
        return f"--delete names one run, so it takes no {[*filters, *shaping][0]}"
    if args.usage and shaping:
        return f"--usage lists entries and not runs, so it takes no {shaping[0]}"
    if args.since and args.until and args.since.start >= args.until.end:
        return f"--since {args.since.text} is not before --until {args.until.text}"
    return None


def _misuse(name: str, args: argparse.Namespace) -> str | None:
    if not name and args.paths and args.paths[0].isalpha() and not os.path.lexists(args.paths[0]):
        for close in nearest(args.paths[0], COMMANDS, limit=1):
            return f"{args.paths[0]!r} does not exist. Did you mean: shelfscope {close} …?"
    if name and args.server and (args.host or name in ("trim", "diff")):
        return "--server adds to the Catalog, and a host starts only the servers in its settings"
    if name == "diff" and not args.git and len(args.paths) not in (1, 2):
        return "give OLD and NEW, or --git REV"
    if name in ("why", "trim") and len(args.paths) > 1:
        return "give one FOLDER: the one that the host starts in"
    if name == "context" and args.host and len(args.paths) > 1:
        return "with --host, give one PATH: the folder that the host starts in"
    if name == "record":
        if args.stray:
            return f"put -- before the command: shelfscope record -- {' '.join(args.stray)}"
        if sum(map(bool, (args.stand_in, args.replay, args.fork))) > 1:
            return "give only one of --stand-in, --replay and --fork"
        if args.yes and not args.fork:
            return "--yes goes with --fork"
        is_matched = args.replay or args.fork
        return "--mask goes with --replay or --fork" if args.mask and not is_matched else None
    if name == "runs" and (misuse := _misuse_of_runs(args)):
        return misuse
    if args.host_args and not args.host:
        return "arguments after -- go to a host: add --host NAME"
    if name == "context" and args.raw and (args.json or not args.ask):
        return "--raw goes with --ask, and without --json"
    if sum(bool(getattr(args, flag, None)) for flag in ("json", "text", "raw", "html")) > 1:
        return "give only one of --json, --text, --raw and --html"
    is_printed = any(getattr(args, flag, None) for flag in ("json", "text", "raw", "html"))
    if getattr(args, "export", None) and is_printed:
        return "--export writes a recording, so it takes no --json, --text, --raw or --html"
    if name == "try" and args.find_cause and (args.with_edits or args.without or args.edit):
        return "--find-cause searches the request as it was recorded, so it takes no change to it"
    if name == "try" and args.again:
        if args.subject:
            args.paths, args.subject = [args.subject, *args.paths], None
        return "--again sends to an endpoint, so it takes no --host" if args.host else None
    if name == "try" and (args.with_edits or args.without or args.find_cause):
        return "--with-edits, --without and --find-cause go with --again RUN@N"
    if name == "try" and (args.edit or not (args.subject or "").strip()):
        return "--edit goes with --again" if args.edit else "give a MESSAGE, or --again RUN@N"
    if name == "try" and not (args.host or args.model):
        return "say whom to ask: --model FORMAT:NAME, or --host NAME"
    if name == "servers" and (args.resource or args.prompt) and not (args.connect or args.server):
        return "only a running server can answer: add --connect, or --server COMMAND"
    if name == "describe" and args.host and not args.ask:
        return "only the host can run its search: add --ask"
    if name == "check" and args.diff and not args.fix:
        return "--diff goes with --fix"
    if getattr(args, "ask", False) and not args.host and name not in ("diff", "why", "trim"):
        return "--ask needs --host"
    return None
