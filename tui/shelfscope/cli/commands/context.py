"""The `context` command: what the Catalog or a host sends, and which file each byte came from."""

import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate

from shelfscope.analysis.advice.standings import overflow_advice
from shelfscope.analysis.builders.catalog import CatalogBuilder
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.builders.protocol import PromptBuilder
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import from_os
from shelfscope.base.text import clip_middle, count, one_line, table
from shelfscope.cli import output
from shelfscope.cli.opening import opened, prices_of
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.bill import bar, bill
from shelfscope.prompts.context import Context, Evidence
from shelfscope.prompts.prices import dollars
from shelfscope.prompts.response import Tokens
from shelfscope.sources.entries import OFF, PartKind, Status
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.workspace import existing

_BAR, _LONGEST_NAME = 24, 48
_MOST_CHARACTERS_OF_NAMES = 200


def host_environment(args: Namespace, path: str | None = None) -> HostEnvironment:
    """Where the host would be started."""
    (folder,) = existing([path or next(iter(args.paths), ".")])
    if not os.path.isdir(folder):
        raise AxError(
            E_CONFIG,
            "read a host's context",
            f"{folder} is not a folder",
            "Give the folder that you start the host in.",
        )
    # A host knows its folder only as the system reports it, with links resolved.
    return HostEnvironment(
        os.path.realpath(folder), FileCache(), model=args.model, args=tuple(args.host_args)
    )


def host_builder(
    name: str, host_env: HostEnvironment, args: Namespace, searches: Mapping[str, int] | None = None
) -> HostBuilder:
    """The host's prediction or, with --ask, its real request."""
    builder = HostBuilder.from_files(name, host_env, args.timeout)
    return builder.asked(searches) if args.ask else builder


def _catalog_builder(args: Namespace) -> CatalogBuilder:
    snapshot = opened(args)
    if advice := overflow_advice(snapshot):
        output.say(advice)
    return CatalogBuilder(snapshot)


def context_command(args: Namespace) -> int:
    """Print the Catalog's context, or a host's."""
    host = host_builder(args.host, host_environment(args), args) if args.host else None
    builder: PromptBuilder = host or _catalog_builder(args)
    context = builder.context if host else builder.context._replace(model=args.model)
    if args.raw and host and host.capture:
        output.write(host.capture.raw.decode("utf-8", "replace"), exact=True)
    else:
        _write_context(args, context, builder.shown)
    for finding in host.prediction.findings if host else ():
        output.say_finding(finding)
    estimate = context.tokens
    if args.max_tokens is not None and estimate > args.max_tokens:
        output.say(f"shelfscope: about {estimate:,} tokens, over the limit of {args.max_tokens:,}")
        return 1
    return int(bool(host and host.prediction.broken))


def _write_context(args: Namespace, context: Context, shown: Callable[[str], str]) -> None:
    rates = prices_of(args).rates(context.model, context.tokens)
    fresh, cached = Tokens(input=context.tokens), Tokens(cache_read=context.tokens)
    total = size_line(context)
    if rates:
        total += (
            f"; each turn pays {dollars(rates.cost(fresh))} for it, or "
            f"{dollars(rates.cost(cached))} from the cache, at list prices"
        )
    elif context.model:
        total += f"; {context.model} has no known price"
    if args.html:
        write_context_page(args, context, shown, total)
    elif args.json:
        costs = {"cost": rates and rates.cost(fresh), "cached_cost": rates and rates.cost(cached)}
        output.write_json(context.to_json() | costs)
    else:
        output.write(context_text(context, shown, total, args.all))


def size_line(context: Context) -> str:
    """Its bytes and tokens."""
    return f"{count(context.bytes, 'byte')}, about {count(context.tokens, 'token')}"


def write_context_page(
    args: Namespace, context: Context, shown: Callable[[str], str], total: str
) -> None:
    """For --html."""
    from shelfscope.html.page import write_page
    from shelfscope.html.prompt_data import context_data

    data = context_data(context, shown, total)
    output.say(write_page(args.html, data, not args.no_redact, context.folder))


def context_text(context: Context, shown: Callable[[str], str], total: str, lists_all: bool) -> str:
    """The bill, then the entries by status. `shown` gives a path as the user is to see it."""
    heading = f"{context.title} in {from_os(context.folder)}: {context.provenance}\n{total}\n\n"
    lines = [*_status_lines(context, lists_all), "", *context.notes, *_next_steps(context)]
    return heading + _bill_table(context, shown) + "".join(one_line(x) + "\n" for x in lines)


def _bill_table(context: Context, shown: Callable[[str], str]) -> str:
    charges = bill(context)
    rows = [("SOURCE", "BYTES", "~TOKENS", "")]
    for title, amount, estimate, _, file in charges:
        figures = f"{amount:>7,}", f"{estimate:>7,}", bar(estimate, charges[0].tokens, _BAR)
        rows.append((clip_middle(shown(file) if file else title, _LONGEST_NAME), *figures))
    return table(rows)


def _status_lines(context: Context, lists_all: bool) -> Iterator[str]:
    """Under each state, the entries that share a cause are named together."""
    is_cut = False
    by_word = defaultdict(list)
    for entry in sorted(context.entries, key=lambda e: (e.is_off, list(Status).index(e.status))):
        by_word[entry.word].append(entry)
    for word, entries in by_word.items():
        yield from ("", f"{word} {len(entries):,}")
        if word == OFF and not lists_all:
            is_cut = True
            continue
        names = defaultdict(list)
        for entry in entries:
            name = entry.name if lists_all else clip_middle(entry.name, _LONGEST_NAME)
            names[entry.cause.reason, entry.cause.fix].append(name)
        for (reason, fix), group in names.items():
            ends = accumulate(len(name) + 2 for name in group)
            kept = (
                len(group) if lists_all else sum(end <= _MOST_CHARACTERS_OF_NAMES for end in ends)
            )
            is_cut |= kept < len(group)
            more = f" and {len(group) - kept:,} more" if kept < len(group) else ""
            yield f"  {', '.join(group[:kept])}{more}"
            if reason:
                yield f"    {reason}. {fix}".rstrip()
    if is_cut:
        yield from ("", "--all lists every name, and `shelfscope why NAME` explains one.")


def _next_steps(context: Context) -> Iterator[str]:
    if context.is_catalog:
        yield f"--host NAME shows what a host sends: {', '.join(registry.names())}."
        return
    has_skills = any(entry.kind is PartKind.SKILL for entry in context.entries)
    if not has_skills and context.evidence is not Evidence.RECORDED:
        folder = registry.host(context.host).skills_folder
        yield f"No skill is in {folder}, or in any other folder that a host reads."
        yield "`shelfscope hosts` shows skills that lie elsewhere as if they were installed."
    if context.evidence is Evidence.PREDICTED:
        yield "--ask starts the host against a stand-in, and shows all that it sends."
