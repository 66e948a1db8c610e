"""The commands that print what the model gets: render, tools and describe."""

from argparse import Namespace

from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.prompts.dialects import in_dialect


def render_command(args: Namespace) -> int:
    """Print the Resident segment."""
    output.write(opened(args).view.render(), exact=True)
    return 0


def tools_command(args: Namespace) -> int:
    """Print `tool_defs`."""
    output.write_json([in_dialect(tool, args.dialect) for tool in opened(args).view.tool_defs()])
    return 0


def describe_command(args: Namespace) -> int:
    """Print what `describe` answers."""
    output.write(opened(args).view.describe(args.subject) + "\n", exact=True)
    return 0
