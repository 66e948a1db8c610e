"""The `list` command."""

from argparse import Namespace

from shelfscope.analysis import standings
from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.core.index import ADMITTED, Standing
from shelfscope.core.text import table


def list_command(args: Namespace) -> int:
    """Print every entry with its standing."""
    snapshot = opened(args)
    shortfalls = standings.Shortfalls(snapshot)
    rows = [
        {
            "name": entry.name,
            "kind": entry.kind,
            "standing": entry.standing,
            "disclosure": entry.disclosure,
            "source": output.here(entry.file),
            "line": entry.line,
            "hash": entry.hash,
            "bytes": standings.turn_bytes(snapshot, entry),
            "lacking": (lack := shortfalls.of(entry)) and lack.lacking,
            "why": standings.reason(snapshot, entry, lack),
        }
        for entry in sorted(
            snapshot.entries, key=lambda entry: list(Standing).index(entry.standing)
        )
    ]
    if args.json:
        output.write_json(rows)
        return 0
    lines: list[tuple[str, ...]] = [("STANDING", "KIND", "NAME", "BYTES", "SOURCE")]
    for row in rows:
        lacks = f"  (lacks {row['lacking']:,} B)" if row["lacking"] else ""
        cause = "" if row["standing"] in ADMITTED else f"  ({row['why']})"
        cells = (
            row["standing"],
            row["kind"],
            row["name"],
            row["bytes"] or "-",
            f"{row['source']}{lacks}{cause}",
        )
        lines.append(tuple(map(str, cells)))
    output.write(table(lines))
    return 0
