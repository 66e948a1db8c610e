"""The commands that print what the model gets: render and tools; and fetch-model."""

from argparse import Namespace

from shelfscope.catalog.search import model_files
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


def fetch_model_command(args: Namespace) -> int:
    """Download the model of the `hybrid` ranking."""
    output.say(f"{model_files.MODEL} is in {model_files.fetch()}")
    return 0
