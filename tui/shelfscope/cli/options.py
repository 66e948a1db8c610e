"""Every option, with its help and the check of its value."""

import argparse
import re
from collections.abc import Callable, Iterator
from typing import Any

from shelfscope.base.findings import from_os
from shelfscope.catalog.catalog import RANKINGS
from shelfscope.cli.listing.times import parse_when
from shelfscope.hosts.other_programs import OTHER_PROGRAMS
from shelfscope.prompts.dialects import DIALECTS
from shelfscope.prompts.provider_rules import PROVIDERS
from shelfscope.sources.codes import CODES, code_advice

_FORMATS = {"check": ("text", "json", "sarif", "github"), "diff": ("text", "json", "markdown")}
_ALL = {
    "check": "show every finding, with no repeats folded",
    "runs": "list sub-agents, side requests, warm-ups, forks and trials too",
}
_GROUPINGS = ("day", "week", "project", "agent", "model", "tool", "skill", "failure", "prompt")


def _whole(least: int = 1, most: int = 2**31) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.replace(",", "").replace("_", "")
        if not digits.isdecimal() or not least <= int(digits) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(digits)

    return parse


def _position(text: str) -> int:
    from shelfscope.catalog.keys import LAST_SEQ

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


def _not_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("give a text that is not blank")
    return from_os(text)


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


def options_of(name: str) -> dict[str, dict[str, Any]]:
    """The arguments for `add_argument`, by option, as the command `name` words them."""
    return {
        "mode": _value(
            "MODE", "which set of tools is sent in full (default: work)", default="work"
        ),
        "ceiling": _value("BYTES", "the size limit of the Catalog's list", _whole()),
        "ranking": {"choices": RANKINGS, "help": "how describe searches"},
        "building": _value("NAME", "which building of a city (default: the first)"),
        "connect": _flag("start the workspace's MCP servers, and use their tools"),
        "server": _value(
            "COMMAND|URL",
            "connect this MCP server too; may be repeated",
            action="append",
            default=[],
        ),
        "resource": _value("URI", "print this resource"),
        "prompt": _value("'NAME {JSON}'", "print this prompt, with these arguments"),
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
        "model": _value(
            "MODEL",
            "the host's model"
            if name in ("runs", "why", "trim")
            else "the host's model; or, to try with no host, FORMAT:NAME",
        ),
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
        "max-cost": _value("USD", "never spend more than this (default: 1)", _dollars),
        "samples": _value("N", "how often to ask (default: 5)", _whole(1, 1000), default=5),
        "steps": _value("N", "the most turns in a sample (default: 3)", _whole(1, 50), default=3),
        "expect": _value("NAME", "exit 1 if under 80%% of the samples pick this"),
        "never": _value(
            "NAME", "exit 1 if any sample picks this; may be repeated", action="append", default=[]
        ),
        "says": _value(
            "REGEX", "exit 1 if under 80%% of the answers, with their calls, match this", _pattern
        ),
        "find-cause": _flag(
            "with --again, find the lines that make the model do it, by removing them"
        ),
        "with-edits": _flag("with --again, apply what you have since changed in its source files"),
        "without": _value(
            "WHAT",
            "with --again, leave out FILE, FILE:LINE, FILE:LINE-LINE or tool:NAME; may be repeated",
            action="append",
            default=[],
        ),
        "again": _value("RUN@N", "send this recorded turn, or a request file, again"),
        "edit": _flag("with --again, open the request in $EDITOR first"),
        "try": {**_flag("run the probes on a real model, at a cost"), "dest": "try_probes"},
        "fresh": _flag("ask again even if a result is cached"),
        "raw": _flag(
            f"with --{'turn' if name == 'show' else 'ask'}, print the request's body as it came"
        ),
        "text": _flag("with --turn, print the whole prompt, with each line's source"),
        "context-window": _value("TOKENS", "the model's window", _whole()),
        "dialect": {"choices": DIALECTS, "default": DIALECTS[0], "help": "default: anthropic"},
        "provider": {"choices": PROVIDERS, "help": "also check the tools against its limits"},
        "git": _value(
            "REV",
            "take OLD from REV, or with REV... from the merge base; give only the PATHs of NEW",
            str,
        ),
        "exit-code": _flag("exit 1 if anything changed, or could not be compared"),
        "format": {"choices": _FORMATS.get(name), "default": "text", "help": "default: text"},
        "all": _flag(_ALL.get(name, "cut no list short")),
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
        "seq": _value("N", "the call number (default: the next)", _position),
        "unchecked": _flag("send a server arguments that do not fit its schema"),
        "usage": _flag("show which entries the runs used, and which not"),
        "everywhere": _flag("the runs of all folders, not only of this one"),
        "since": _value(
            "WHEN", "only runs from then on: 2026-12-01, an ISO time, 7d, 2h or today", parse_when
        ),
        "until": _value("WHEN", "only runs up to then; a day is included", parse_when),
        "grep": _value(
            "TEXT", "search messages, calls and results for this, ignoring case", _not_blank
        ),
        "tool": _value("NAME", "only runs that called this tool or skill", _not_blank),
        "failed": _flag("only runs with a failed call, a provider's error or an unfinished answer"),
        "sort": {
            "choices": ("started", "cost", "turns"),
            "help": "the newest, dearest or longest first (default: started)",
        },
        "by": {"choices": _GROUPINGS, "metavar": "KEY", "help": "add up by %(choices)s"},
        "turn": _value("N", "print what the model saw at this turn, from 0", _whole(0)),
        "delete": _value("RUN", "delete a stored run with its claims, or a whole recording"),
        "export": _value("FILE", "write this run and its sub-agents as a recording, scrubbed", str),
        "html": _value("FILE", "write one self-contained page, for a reviewer", str),
        "no-redact": _flag("keep secrets and the home folder's path in the file that is written"),
        "out": _value("FILE", "write the recording here (default: the state folder)", str),
        "port": _value("N", "listen on this port (default: any)", _whole(0, 65_535), default=0),
        "stand-in": _flag("answer every request here, and forward nothing; no key is needed"),
        "replay": _value("RUN", "answer from this recording; exit 1 if a request differs"),
        "fork": _value("RUN@N", "answer the turns before N from this recording, and then go live"),
        "yes": _flag(
            "with --fork, do not ask before the agent runs the earlier turns' tools again"
        ),
        "mask": _value(
            "REGEX",
            "with --replay or --fork, let this text differ; may be repeated",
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
