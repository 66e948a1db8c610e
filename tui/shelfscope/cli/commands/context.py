"""The `context` command: what a host sends, and which file each byte came from."""

import os
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from shelfscope.cli import output
from shelfscope.core.errors import E_CONFIG, AxError
from shelfscope.core.text import clip, count, one_line, table, tokens
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict, predicted_context
from shelfscope.hosts.protocol import Prediction
from shelfscope.prompts.bill import bar, bill
from shelfscope.prompts.context import Context, Evidence
from shelfscope.sources.entries import PartKind, Status
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import from_os
from shelfscope.sources.workspace import existing

if TYPE_CHECKING:
    from shelfscope.hosts.capture import Capture

_BAR = 24
_MOST_NAMES = 200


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


def host_context(
    name: str, host_env: HostEnvironment, args: Namespace, asks: Mapping[str, int] | None = None
) -> "tuple[Context, Prediction, Capture | None]":
    """The prediction or, with --ask, what was captured and the Capture that it came from."""
    if not args.ask:
        seen = predict(name, host_env)
        return predicted_context(name, seen), seen, None
    from shelfscope.hosts.capture import asking

    # The files are read while the host starts.
    with asking(name, host_env, args.timeout, asks=asks) as wait:
        from shelfscope.hosts.reading import captured_context

        seen, captured = predict(name, host_env), wait()
        return captured_context(name, captured, seen), seen, captured


def context_command(args: Namespace) -> int:
    """Print a prediction or a capture."""
    host_env = host_environment(args)
    context, seen, captured = host_context(args.host, host_env, args)
    if args.raw and captured:
        output.write(captured.raw.decode("utf-8", "replace"), exact=True)
    elif args.json:
        # Indenting is slow in Python, and a program has no use for it.
        output.write_json(context.to_json(), indent=2 if sys.stdout.isatty() else None)
    else:
        output.write(context_text(context, host_env))
    for finding in seen.findings:
        output.say_finding(finding)
    if args.max_tokens is not None and tokens(context.bytes) > args.max_tokens:
        output.say(
            f"shelfscope: about {tokens(context.bytes):,} tokens, over "
            f"the limit of {args.max_tokens:,}"
        )
        return 1
    return 0


def context_text(context: Context, host_env: HostEnvironment) -> str:
    """The bill, then the entries that are not whole, grouped by their reason."""
    charges = bill(context)
    heading = f"{context.title} in {from_os(host_env.folder)}: {context.provenance}\n"
    total = f"{count(context.bytes, 'byte')}, about {count(tokens(context.bytes), 'token')}\n\n"
    rows = [("SOURCE", "BYTES", "~TOKENS", "")]
    for title, amount, _, file in charges:
        drawn = bar(amount, charges[0].bytes, _BAR)
        rows.append(
            (
                host_env.shown(file) if file else title,
                f"{amount:>7,}",
                f"{tokens(amount):>7,}",
                drawn,
            )
        )
    lines = []
    for status in Status:
        entries = [entry for entry in context.entries if entry.status is status]
        if entries:
            lines += ["", f"{status} {len(entries):,}"]
        names = defaultdict(list)
        for entry in entries:
            names[entry.cause.reason, entry.cause.fix].append(entry.name)
        for (reason, fix), group in names.items():
            lines.append("  " + clip(", ".join(group), _MOST_NAMES))
            if reason:
                lines.append(f"    {reason}. {fix}".rstrip())
    has_skills = any(entry.kind is PartKind.SKILL for entry in context.entries)
    if not has_skills and context.evidence is not Evidence.RECORDED:
        folder = registry.host(context.host).skills_folder
        lines += [
            "",
            f"No skill is in {folder}, or in any other folder that a host reads.",
            "`shelfscope hosts` shows skills that lie elsewhere as if they were installed.",
        ]
    lines += ["", *context.notes]
    if context.evidence is Evidence.PREDICTED:
        lines.append("--ask starts the host against a stand-in, and shows all that it sends.")
    return heading + total + table(rows) + "".join(one_line(line) + "\n" for line in lines)
