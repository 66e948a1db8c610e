"""The command line: every command, its arguments and its help."""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shelfscope.core.keys import LAST_SEQ
from shelfscope.prompts.dialects import DIALECTS
from shelfscope.prompts.provider_rules import PROVIDERS
from shelfscope.sources.findings import from_os


class Command(NamedTuple):
    """`module` is the one in this package whose function `name_command` does the work."""

    module: str
    summary: str
    example: str


COMMANDS = {
    "demo": Command("screen", "open the app on a scratch copy of the sample", "demo"),
    "render": Command("catalog", "print the Resident segment, byte for byte", "render --mode chat"),
    "tools": Command("catalog", "print tool_defs as JSON", "tools --dialect openai"),
    "list": Command("listing", "list every skill and tool, and its standing", "list --json"),
    "describe": Command("catalog", "print what describe answers", "describe 'cut a release'"),
    "check": Command("review", "print the findings; exit 1 on an error", "check --provider openai"),
    "diff": Command("review", "print what changed for the model", "diff --git main"),
    "hosts": Command(
        "review", "show each skill under other hosts' budgets", "hosts ~/.claude/skills"
    ),
    "call": Command("calls", "send one call through the claim", """call 'read {"path": "dev"}'"""),
    "runs": Command("runs", "list stored and recorded runs", "runs ~/.claude/projects"),
    "replay": Command("runs", "hold a run against today's Catalog", "replay 0198f6a2 ."),
    "snapshot": Command("calls", "print a live server's tools as a manifest", "snapshot time"),
    "serve": Command("calls", "serve the Catalog over MCP, on stdio", "serve --connect"),
}
_APP = Command(
    "screen", "Show what an agent's model will really be told about its skills and tools.", ""
)
_FIRST = {
    "describe": ("ASKED", "a name, or words to search for"),
    "call": ("LINE", "`name {json}`, a bare name, or a pasted tool_use or tool-call object"),
    "replay": ("RUN", "a run's id, the start of one, or a file that holds one run"),
    "snapshot": ("LABEL", "the server's label"),
}


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.replace(",", "").replace("_", "")
        if not digits.isdecimal() or not least <= int(digits) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(digits)

    return parse


def _epilog() -> str:
    commands = "".join(f"  {name:<10}{command.summary}\n" for name, command in COMMANDS.items())
    examples = "".join(
        f"  shelfscope {example}\n"
        for example in (
            "demo",
            "~/.claude/skills tools.json",
            *(COMMANDS[n].example for n in ("render", "describe", "check", "diff", "call")),
        )
    )
    return (
        f"commands (with none, the app opens; `shelfscope COMMAND --help` says more):\n{commands}\n"
        f"examples:\n{examples}\n"
        "exit status: 0 done, 1 refused or a check failed, 2 bad usage or configuration"
    )


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with the `module` and `command` that do the work."""
    name = argv[0] if argv and argv[0] in COMMANDS else ""
    command = COMMANDS.get(name, _APP)
    parser = argparse.ArgumentParser(
        prog=f"shelfscope {name}".strip(),
        description=command.summary,
        epilog=f"example:\n  shelfscope {command.example}" if name else _epilog(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(module=command.module, command=name or "app")
    add = parser.add_argument
    if name in _FIRST:
        add("subject", metavar=_FIRST[name][0], help=_FIRST[name][1], type=from_os)
    if name == "diff":
        add("paths", nargs="*", metavar="OLD [NEW]", help="two workspaces; NEW is . by default")
        add("--git", metavar="REV", help="take OLD from this revision; give only the PATHs of NEW")
        add("--exit-code", action="store_true", help="exit 1 if anything changed")
    elif name != "demo":
        about = "a folder, shelfscope.toml, manifest, skill file or recorded run (default: .)"
        add("paths", nargs="*", metavar="PATH", help=about)
    if not name:
        add("--version", action="store_true", help="print the version")
    add("--mode", default="work", type=from_os, help="the mode (default: work)")
    add("--ceiling", type=_whole(1, 2**31), metavar="BYTES", help="the dormant index's ceiling")
    add("--building", type=from_os, metavar="NAME", help="in a city (default: the first)")
    add(
        "--connect",
        action="store_true",
        help="start the workspace's MCP servers, and use their tools",
    )
    add("--log", metavar="FILE", help="append a debug log to this file")
    if name in ("list", "check", "diff", "hosts", "call", "runs", "replay"):
        add("--json", action="store_true", help="print JSON")
    if name == "tools":
        add("--dialect", choices=DIALECTS, default=DIALECTS[0], help="default: anthropic")
    if name == "check":
        add("--provider", choices=PROVIDERS, help="also hold the tools against its limits")
    if name == "hosts":
        add("--context-window", type=_whole(1, 2**31), metavar="TOKENS", help="the model's window")
    if name == "call":
        from uuid import UUID

        add("--run", type=UUID, metavar="UUID", help="the run; a new UUID starts one")
        add("--seq", type=_whole(0, LAST_SEQ), metavar="N", help="the position (default: the next)")
    if name == "runs":
        add("--usage", action="store_true", help="show which entries the runs used, and which not")
        add("--delete", metavar="RUN", help="delete a stored run, and its claims with it")
    rest = argv[bool(name) :]
    # Intermixed parsing lets flags stand between PATHs, but mishandles `--` before Python 3.13.
    args = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    if not name and args.paths and args.paths[0].isalpha() and not os.path.lexists(args.paths[0]):
        from shelfscope.core.errors import nearest

        for close in nearest(args.paths[0], COMMANDS, limit=1):
            parser.error(
                f"{args.paths[0]!r} is no PATH, and a command comes first: shelfscope {close} …"
            )
    if name == "diff" and not args.git and len(args.paths) not in (1, 2):
        parser.error("give OLD and NEW, or --git REV")
    return args
