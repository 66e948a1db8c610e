"""The `describe` command: the Catalog's search, or a host's own."""

from argparse import Namespace

from shelfscope.analysis.builders.catalog import CatalogBuilder
from shelfscope.analysis.builders.protocol import PromptBuilder
from shelfscope.cli import output
from shelfscope.cli.opening import opened


def describe_command(args: Namespace) -> int:
    """Print what the model would get."""
    builder: PromptBuilder
    if args.host:
        from shelfscope.analysis.builders.host import HostBuilder
        from shelfscope.cli.commands.context import host_environment

        builder = HostBuilder.from_files(args.host, host_environment(args), args.timeout)
    else:
        builder = CatalogBuilder(opened(args))
    text, matches = builder.search(args.subject)
    if args.json:
        output.write_json({"hits": [match.to_json() for match in matches], "text": text})
    else:
        output.write(text + "\n", exact=True)
    return 0
