"""Shell completion, through argcomplete."""

import argparse
import os

import argcomplete

from shelfscope.cli import output
from shelfscope.cli.command_table import COMMANDS
from shelfscope.cli.parser import parser_of


def completion_command(args: argparse.Namespace) -> int:
    """Print the script that a shell is to evaluate."""
    output.write(argcomplete.shellcode(["shelfscope"], shell=args.subject), exact=True)
    return 0


def complete() -> None:
    """Answer the shell, and exit."""
    words = os.environ.get("COMP_LINE", "").split(" ")
    if len(words) > 2 and words[1] not in COMMANDS:
        argcomplete.autocomplete(parser_of(""))
    parser = argparse.ArgumentParser("shelfscope")
    commands = parser.add_subparsers()
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary, parents=[parser_of(name)], add_help=False)
    argcomplete.autocomplete(parser)
