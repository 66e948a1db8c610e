"""The commands that print what the model gets: render, tools and describe; and fetch-model."""

from argparse import Namespace

from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.core.catalog import CatalogView
from shelfscope.core.search import model_files
from shelfscope.prompts.dialects import in_dialect


def _catalog(args: Namespace) -> CatalogView:
    return opened(args).view


def render_command(args: Namespace) -> int:
    """Print the Resident segment."""
    output.write(_catalog(args).render(), exact=True)
    return 0


def tools_command(args: Namespace) -> int:
    """Print `tool_defs`."""
    output.write_json([in_dialect(tool, args.dialect) for tool in _catalog(args).tool_defs()])
    return 0


def describe_command(args: Namespace) -> int:
    """Print what `describe` answers, or a host's own search."""
    if args.host:
        from shelfscope.cli.commands.context import host_environment
        from shelfscope.hosts.capture import search

        names = search(args.host, host_environment(args), args.subject, args.timeout)
        text, hits = (
            "\n".join(names) or "Nothing matches.",
            [dict[str, object](name=name) for name in names],
        )
    else:
        lookup = _catalog(args).look_up(args.subject)
        text, hits = lookup.text, [{"name": lookup.exact}] if lookup.exact else []
        hits += [
            {"name": h.entry.label, "score": h.score, "parts": dict(h.parts)} for h in lookup.hits
        ]
    if args.json:
        output.write_json({"hits": hits, "text": text})
    else:
        output.write(text + "\n", exact=True)
    return 0


def fetch_model_command(args: Namespace) -> int:
    """Download the model of the `hybrid` ranking."""
    output.say(f"{model_files.MODEL} is in {model_files.fetch()}")
    return 0
