"""The `list` command."""

from argparse import Namespace
from typing import Any

from shelfscope.analysis.advice import standings
from shelfscope.base.text import table
from shelfscope.catalog.index import Standing
from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot


def _row(snapshot: Snapshot, entry: Entry, lack: standings.Shortfall | None) -> dict[str, Any]:
    return {
        "name": entry.name,
        "kind": entry.kind,
        "standing": entry.standing,
        "disclosure": entry.disclosure,
        "source": output.here(entry.file),
        "line": entry.line,
        "hash": entry.hash,
        "bytes": standings.turn_bytes(entry),
        "lacking": lack and lack.lacking,
        "why": standings.reason(snapshot, entry, lack),
    }


def list_command(args: Namespace) -> int:
    """Print every entry with its state."""
    snapshot = opened(args)
    shortfalls, order = standings.Shortfalls(snapshot), list[str](Standing)
    entries = sorted(snapshot.entries, key=lambda entry: order.index(entry.state))
    rows = [_row(snapshot, entry, shortfalls.of(entry)) for entry in entries]
    if args.json:
        output.write_json(rows)
        return 0
    lines = [("STATE", "KIND", "NAME", "BYTES", "SOURCE")]
    for entry, row in zip(entries, rows, strict=True):
        source = row["source"]
        if row["lacking"]:
            source += f"  (needs {row['lacking']:,} B more)"
        if not entry.admitted:
            source += f"  ({entry.cause.reason})"
        lines.append((entry.word, entry.kind, entry.name, str(row["bytes"] or "-"), source))
    output.write(table(lines))
    if advice := standings.overflow_advice(snapshot):
        output.say(advice)
    return 0
