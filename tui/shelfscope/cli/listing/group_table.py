"""Writes the rows of `runs --by`, as a table or as JSON."""

from collections.abc import Sequence

from shelfscope.analysis.listing.groups import GroupRow
from shelfscope.base.text import table
from shelfscope.cli import output


def write_groups(rows: Sequence[GroupRow], by: str, as_json: bool) -> None:
    """Write the groups of the grouping `by`."""
    if as_json:
        output.write_json([_row_json(row, by) for row in rows])
    else:
        output.write(table([(row.key, str(len(row.runs))) for row in rows]))


def _row_json(row: GroupRow, by: str) -> dict[str, object]:
    fields: dict[str, object] = {
        "key": row.key,
        "runs": len(row.runs),
        "turns": row.turns,
        "calls": row.calls,
        "failed": row.failed,
        "cost": row.cost,
    }
    if by == "prompt":
        fields["change"] = row.change
    return fields
