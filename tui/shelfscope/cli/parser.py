"""The command line: every command, its arguments and its help."""

import argparse
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from shelfscope.core.catalog import RANKINGS
from shelfscope.core.errors import nearest
from shelfscope.core.text import visible
from shelfscope.hosts.other_programs import OTHER_PROGRAMS
from shelfscope.prompts.dialects import DIALECTS
from shelfscope.prompts.provider_rules import PROVIDERS
from shelfscope.sources.codes import CODES, code_advice
from shelfscope.sources.findings import from_os


class Command(NamedTuple):
    """`module` is the one in this package whose function `name_command` does the work.

    `options` names its own, from `_options`. `subject` is its first argument, if it has one.
    """

    module: str
    summary: str
    example: str
    options: str = ""
    subject: tuple[str, str] | None = None


_RUN = ("RUN", "a run's id, the start of one, or a file; RUN@N is its turn N")
_ASKING = "host ask model timeout"
_TRYING = "samples steps max-cost max-tokens"
COMMANDS = {
    "demo": Command("screen", "open the app on a scratch copy of the sample", "demo", "model"),
    "context": Command(
        "context",
        "print what the Catalog or a host sends, and what each file costs",
        "context --host codex --ask",
        f"{_ASKING} max-tokens all json raw html no-redact",
    ),
    "why": Command(
        "advice",
        "say what each host does with a skill, tool or file, and why",
        "why deploy",
        "ask model timeout everywhere json",
        ("NAME", "a skill, command, agent, tool, server, plugin, hook or file, by name or path"),
    ),
    "trim": Command(
        "advice",
        "plan what to cut from a host's context, with true savings",
        "trim --host claude-code",
        f"{_ASKING} everywhere all json",
    ),
    "hosts": Command(
        "hosts",
        "compare skills, files and servers across the hosts",
        "hosts",
        "context-window json",
    ),
    "render": Command("catalog", "print the Resident segment, byte for byte", "render --mode chat"),
    "tools": Command("catalog", "print tool_defs as JSON", "tools --dialect openai", "dialect"),
    "list": Command("listing", "list every skill and tool, and its standing", "list", "json"),
    "describe": Command(
        "describe",
        "print what describe answers",
        "describe 'cut a release'",
        f"{_ASKING} json",
        ("ASKED", "a name, or words to search for"),
    ),
    "check": Command(
        "check",
        "print the findings; exit 1 on an error",
        "check --provider openai",
        f"{_ASKING} provider format json all strict exclude ignore "
        f"baseline write-baseline fix diff try fresh {_TRYING}",
    ),
    "diff": Command(
        "diff",
        "print what changed for the model",
        "diff --git main",
        f"git {_ASKING} exit-code format json html no-redact",
    ),
    "call": Command(
        "calls",
        "send one call through the claim",
        """call 'read {"path": "dev"}'""",
        "run seq unchecked json",
        ("LINE", "`name {json}`, a bare name, or a pasted tool_use or tool-call object"),
    ),
    "record": Command(
        "record",
        "run any agent, and record all that it sends to its model",
        "record -- python agent.py",
        "out port stand-in replay mask",
    ),
    "try": Command(
        "trials",
        "send a message to a real model, and count what it picks",
        "try 'ship it to staging' --model anthropic:claude-sonnet-4-5",
        f"host model again edit expect {_TRYING} timeout json",
        ("MESSAGE", "what a user would type"),
    ),
    "runs": Command(
        "runs",
        "list stored and recorded runs",
        "runs --host all",
        f"{_ASKING} everywhere usage delete json",
    ),
    "show": Command(
        "show",
        "print a run's verdict, cost and timeline, or a turn's prompt",
        "show 0198f6a2 --host all",
        "host everywhere turn all text raw json html no-redact",
        _RUN,
    ),
    "replay": Command(
        "runs",
        "compare a run's calls with today's Catalog",
        "replay 0198f6a2 .",
        "host everywhere json",
        _RUN,
    ),
    "servers": Command(
        "servers",
        "list the MCP servers, their files and their states",
        "servers --host cursor --connect",
        "host json",
    ),
    "snapshot": Command(
        "calls",
        "print a live server's tools as a manifest",
        "snapshot time",
        "",
        ("LABEL", "the server's label"),
    ),
    "fetch-model": Command("catalog", "download the model of the hybrid ranking", "fetch-model"),
    "completion": Command(
        "completion",
        "print a script that completes commands and hosts",
        "completion zsh",
        "",
        ("SHELL", "bash, zsh or fish"),
    ),
    "serve": Command("calls", "serve the Catalog over MCP, on stdio", "serve --connect"),
}
_APP = Command(
    "screen",
    "Show what an agent's model is really told about its skills and tools.",
    "",
    "host model version",
)
_FORMATS = {"check": ("text", "json", "sarif", "github"), "diff": ("text", "json", "markdown")}
_NO_WORKSPACE = ("fetch-model", "completion", "record")
_EVERYWHERE = "mode ceiling ranking building connect log"


def _whole(least: int = 1, most: int = 2**31) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.replace(",", "").replace("_", "")
        if not digits.isdecimal() or not least <= int(digits) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(digits)

    return parse


def _position(text: str) -> int:
    from shelfscope.core.keys import LAST_SEQ

    return _whole(0, LAST_SEQ)(text)


def _uuid(text: str) -> object:
    from uuid import UUID

    try:
        return UUID(text)
    except ValueError:
        raise argparse.ArgumentTypeError("give a UUID") from None


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", text):
        raise argparse.ArgumentTypeError("give dollars, such as 0.50")
    return float(text.lstrip("$"))


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"it is not a regular expression: {error}") from None


def _codes(text: str) -> list[str]:
    codes = text.replace(",", " ").split()
    for code in set(codes) - CODES:
        raise argparse.ArgumentTypeError(f"no finding has the code {code!r}. {code_advice(code)}")
    return codes


def _flag(about: str) -> dict[str, Any]:
    return {"action": "store_true", "help": about}


def _value(
    metavar: str, about: str, kind: Callable[[str], object] = from_os, **more: Any
) -> dict[str, Any]:
    return {"metavar": metavar, "help": about, "type": kind, **more}


def _options(name: str) -> dict[str, dict[str, Any]]:
    return {
        "mode": _value("MODE", "the mode (default: work)", default="work"),
        "ceiling": _value("BYTES", "the dormant index's ceiling", _whole()),
        "ranking": {"choices": RANKINGS, "help": "how describe searches"},
        "building": _value("NAME", "in a city (default: the first)"),
        "connect": _flag("start the workspace's MCP servers, and use their tools"),
        "log": _value("FILE", "append a debug log to this file", str),
        "version": _flag("print the version"),
        "json": _flag("print JSON"),
        "host": {
            "choices": _Hosts(
                tuple(OTHER_PROGRAMS)
                if name == "servers"
                else ("all",) * (name in ("runs", "show", "replay"))
            ),
            "metavar": "NAME",
            "help": "%(choices)s",
        },
        "ask": _flag("start the host against a stand-in; this runs the folder's hooks and servers"),
        "model": _value("MODEL", "the host's model; or, to try with no host, FORMAT:NAME"),
        "timeout": _value(
            "SECONDS", "how long to wait for a host (default: 45) or a model (120)", _whole()
        ),
        "max-tokens": _value(
            "N",
            "exit 1 if the estimate is over this"
            if name == "context"
            else "stop before this many (default: 500,000 for a model with no price)",
            _whole(0),
        ),
        "max-cost": _value("USD", "stop before this cost (default: 1)", _dollars, default=1.0),
        "samples": _value("N", "how often to ask (default: 5)", _whole(1, 1000), default=5),
        "steps": _value("N", "the most turns in a sample (default: 3)", _whole(1, 50), default=3),
        "expect": _value("NAME", "exit 1 if under 80%% of the samples pick this"),
        "again": _value("RUN@N", "send this recorded turn, or a request file, again"),
        "edit": _flag("with --again, open the request in $EDITOR first"),
        "try": {**_flag("run the probes on a real model, at a cost"), "dest": "try_probes"},
        "fresh": _flag("with --try, ask again even if a result is cached"),
        "raw": _flag(
            f"with --{'turn' if name == 'show' else 'ask'}, print the request's body as it came"
        ),
        "text": _flag("with --turn, print the whole prompt, with each line's source"),
        "context-window": _value("TOKENS", "the model's window", _whole()),
        "dialect": {"choices": DIALECTS, "default": DIALECTS[0], "help": "default: anthropic"},
        "provider": {"choices": PROVIDERS, "help": "also check the tools against its limits"},
        "git": _value("REV", "take OLD from this revision; give only the PATHs of NEW", str),
        "exit-code": _flag("exit 1 if anything changed"),
        "format": {"choices": _FORMATS.get(name), "default": "text", "help": "default: text"},
        "all": _flag(
            "show every finding, with no repeats folded" if name == "check" else "cut no list short"
        ),
        "strict": _flag("exit 1 on a warning too"),
        "exclude": _value(
            "PATTERN",
            "leave these files out, as in .gitignore; may be repeated",
            action="append",
            default=[],
        ),
        "ignore": _value(
            "CODE", "leave these findings out; may be repeated", _codes, action="extend", default=[]
        ),
        "baseline": _value("FILE", "leave out the findings that this file accepts", str),
        "write-baseline": _value("FILE", "accept today's findings, in this file", str),
        "fix": _flag("make the repairs that have one right answer"),
        "diff": _flag("with --fix, only show the repairs"),
        "run": _value("UUID", "the run; a new UUID starts one", _uuid),
        "seq": _value("N", "the position (default: the next)", _position),
        "unchecked": _flag("send a server arguments that do not fit its schema"),
        "usage": _flag("show which entries the runs used, and which not"),
        "everywhere": _flag("the hosts' runs in all folders, not only in this one"),
        "turn": _value("N", "print what the model saw at this turn, from 0", _whole(0)),
        "delete": _value("RUN", "delete a stored run with its claims, or a whole recording"),
        "html": _value("FILE", "write one self-contained page, for a reviewer", str),
        "no-redact": _flag("with --html, keep secrets and the home folder's path"),
        "out": _value("FILE", "write the recording here (default: the state folder)", str),
        "port": _value("N", "listen on this port (default: any)", _whole(0, 65_535), default=0),
        "stand-in": _flag("answer every request here, and forward nothing; no key is needed"),
        "replay": _value("RUN", "answer from this recording; exit 1 if a request differs"),
        "mask": _value(
            "REGEX",
            "with --replay, let this text differ; may be repeated",
            _pattern,
            action="append",
            default=[],
        ),
    }


class _Hosts:
    """The names of the hosts, which are looked for only if one is given."""

    def __init__(self, more: tuple[str, ...]) -> None:
        self.more = more

    def __iter__(self) -> Iterator[str]:
        from shelfscope.hosts import registry

        return iter(dict.fromkeys((*registry.names(), *self.more)))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def _epilog(name: str) -> str:
    if name:
        return f"example:\n  shelfscope {COMMANDS[name].example}"
    commands = "".join(f"  {name:<13}{command.summary}\n" for name, command in COMMANDS.items())
    shown = ("demo", "context", "render", "describe", "check", "diff", "call")
    examples = "".join(f"  shelfscope {COMMANDS[name].example}\n" for name in shown)
    return (
        f"commands (with none, the app opens; `shelfscope COMMAND --help` says more):\n{commands}\n"
        f"examples:\n  shelfscope ~/.claude/skills tools.json\n{examples}\n"
        "exit status: 0 done, 1 refused or a check failed, 2 bad usage or configuration"
    )


def parser_of(name: str) -> argparse.ArgumentParser:
    """The parser of one command, or with an empty name of the app."""
    command = COMMANDS.get(name, _APP)
    parser = _Parser(
        f"shelfscope {name}".strip(),
        description=command.summary,
        epilog=_epilog(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(
        module=command.module, command=name or "app", host_args=(), host=None, model=None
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
            nargs="?" if name == "try" else None,
        )
    metavar, about = {
        "diff": (
            "OLD [NEW]",
            "folders, requests, runs, RUN@N or a saved `context --json`; NEW is . by default",
        ),
        "context": (
            "PATH",
            "a workspace or, with --host, the folder that the host starts in (default: .); "
            "arguments after -- go to the host",
        ),
    }.get(name, ("PATH", "a folder, shelfscope.toml, manifest, skill or recorded run (default: .)"))
    if name not in ("demo", *_NO_WORKSPACE):
        parser.add_argument("paths", nargs="*", metavar=metavar, help=about)
    options = _options(name)
    common = "log" if name in _NO_WORKSPACE else _EVERYWHERE
    for option in f"{command.options} {common}".split():
        parser.add_argument(f"--{option}", **options[option])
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


def _misuse(name: str, args: argparse.Namespace) -> str | None:
    if not name and args.paths and args.paths[0].isalpha() and not os.path.lexists(args.paths[0]):
        for close in nearest(args.paths[0], COMMANDS, limit=1):
            return f"{args.paths[0]!r} does not exist. Did you mean: shelfscope {close} …?"
    if name == "diff" and not args.git and len(args.paths) not in (1, 2):
        return "give OLD and NEW, or --git REV"
    if name in ("why", "trim") and len(args.paths) > 1:
        return "give one FOLDER: the one that the host starts in"
    if name == "context" and args.host and len(args.paths) > 1:
        return "with --host, give one PATH: the folder that the host starts in"
    if name == "record":
        if args.stray:
            return f"put -- before the command: shelfscope record -- {' '.join(args.stray)}"
        if args.stand_in and args.replay:
            return "give --stand-in or --replay, not both"
        return "--mask goes with --replay" if args.mask and not args.replay else None
    if args.host_args and not args.host:
        return "arguments after -- go to a host: add --host NAME"
    if name == "context" and args.raw and (args.json or not args.ask):
        return "--raw goes with --ask, and without --json"
    if sum(bool(getattr(args, flag, None)) for flag in ("json", "text", "raw", "html")) > 1:
        return "give only one of --json, --text, --raw and --html"
    if name == "try" and args.again:
        if args.subject:
            args.paths, args.subject = [args.subject, *args.paths], None
        return "--again sends to an endpoint, so it takes no --host" if args.host else None
    if name == "try" and (args.edit or not (args.subject or "").strip()):
        return "--edit goes with --again" if args.edit else "give a MESSAGE, or --again RUN@N"
    if (name == "try" or getattr(args, "try_probes", False)) and not (args.host or args.model):
        return "say whom to ask: --model FORMAT:NAME, or --host NAME"
    if name == "describe" and args.host and not args.ask:
        return "only the host can run its search: add --ask"
    if name == "check" and args.diff and not args.fix:
        return "--diff goes with --fix"
    if getattr(args, "ask", False) and not args.host and name not in ("diff", "why", "trim"):
        return "--ask needs --host"
    return None
