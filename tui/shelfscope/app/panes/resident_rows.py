"""How the Catalog's Resident segment is drawn."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from rich.text import Text

from shelfscope.analysis.advice.cost import cost
from shelfscope.analysis.advice.standings import overflow_advice
from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.base.text import size, tokens
from shelfscope.catalog.index import Slot, Standing
from shelfscope.prompts.catalog_context import catalog_context
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import BUILT_IN, Snapshot

# The key of the row that counts the overflow.
MORE = ("more",)
_WHOSE = (
    "The Catalog offers your skills and tools to your own agent. Resident, below, is its short "
    "list, which goes with every request. Press o for Claude Code and other hosts."
)
_LEGEND = (
    "The list has a size limit. Entries get one line while bytes are left, then a name only, and "
    "then are only counted. The model can still search for them all. Press + to raise the limit."
)
# The cells of the gauge, if the pane is wide enough, and the pane's own margins.
_GAUGE, _MARGINS = 10, 3


def key_of(entry: Entry) -> Hashable:
    """The key of the row that stands for the entry."""
    return MORE if entry.standing is Standing.OVERFLOW else entry.label


def figures(snapshot: Snapshot, width: int) -> Text:
    """Two lines: how full the list is, and what a turn costs."""
    used, ceiling = size(snapshot.view.index.text), snapshot.view.settings.ceiling
    packed, spent = snapshot.view.index, cost(snapshot)
    counts = Counter(slot.standing for slot in packed.slots)
    counts[Standing.OVERFLOW] = len(packed.overflow)
    tally = (styled.line(f"{n:,} ", styled.word(standing)) for standing, n in counts.items() if n)
    is_trial = snapshot.options.ceiling is not None
    name = ("trial limit ", "bold yellow") if is_trial else ("size limit ", styled.MUTED)
    amounts = styled.line((f" {used:,}", "bold"), f" / {ceiling:,} B  ", Text(" · ").join(tally))
    cells = min(max(width - _MARGINS - len(name[0]) - amounts.cell_len, 0), _GAUGE)
    rows = [
        styled.line(name, styled.gauge(used, ceiling, cells), amounts),
        styled.line(
            ("sent each turn ", styled.MUTED),
            (styled.in_bytes(spent.turn), "bold"),
            (f" (≈{tokens(spent.turn):,} tokens) · all in full ", styled.MUTED),
            (styled.in_bytes(spent.in_full), "bold"),
            (f" (≈{tokens(spent.in_full):,})", styled.MUTED),
        ),
    ]
    return Text("\n").join(rows)


def _figure(line: str, standing: Standing | None = None) -> Text:
    """A line's size, after the name of its state unless that is plain to see."""
    mark = styled.word(standing) if standing and standing is not Standing.HINTED else ""
    return styled.line(mark, (f"{styled.in_bytes(size(line)):>6}", styled.MUTED))


def _slot_row(slot: Slot) -> Row:
    entry, standing, line = slot
    text = styled.line("- ", (entry.label, styled.WORDS[standing]), line[len(entry.label) + 2 : -1])
    return Row(text, _figure(line, standing), entry.label)


def own_parts(snapshot: Snapshot) -> list[Part]:
    """The lines of the list that come from the user's own files."""
    parts = catalog_context(snapshot).parts
    return [part for part in parts if part.is_users_own and not part.is_definition]


def own_rows(snapshot: Snapshot) -> Iterator[Row | Text]:
    """Only the lines that come from the user's own files."""
    own = {part.text for part in own_parts(snapshot)}
    yield styled.heading("Only your own files", "y shows all the text")
    yield from (_slot_row(slot) for slot in snapshot.view.index.slots if slot.line in own)
    if not own:
        yield styled.line("No line of the list comes from a file of yours.")


def text_rows(snapshot: Snapshot, paths: Sequence[str]) -> Iterator[Row | Text | None]:
    """The exact text, with what each line costs."""
    packed = snapshot.view.index
    yield styled.line((_WHOSE, f"italic {styled.ACCENT}"))
    if advice := overflow_advice(snapshot):
        yield styled.line((advice, "yellow"))
    for line in (snapshot.view.preamble() + packed.header).split("\n")[:-1]:
        yield Row(styled.line(line), _figure(line + "\n"))
    yield from map(_slot_row, packed.slots)
    if packed.more:
        more = styled.line((packed.more.strip(), styled.WORDS[Standing.OVERFLOW]))
        yield Row(more, _figure(packed.more, Standing.OVERFLOW), MORE)
    yield None
    if any(e.file != BUILT_IN for e in snapshot.entries):
        yield styled.line((_LEGEND, f"italic {styled.MUTED}"))
        return
    gone = {finding.file for finding in snapshot.findings if finding.code == "missing-path"}
    yield styled.heading("No skills or tools here yet")
    yield from (
        styled.line("Looked in ", path, (" (it is gone)" * (path in gone), "red")) for path in paths
    )
    yield styled.line(
        "for <name>/SKILL.md, tools.json, *.tools.json, and JSON or YAML under tools/."
    )
    yield None
    yield styled.line(
        "Save one there and it appears at once. Or try ", ("shelfscope demo", "bold"), "."
    )
    record = ("shelfscope record -- python agent.py", "bold")
    yield styled.line("To debug an agent, run ", record, ", and press 5 here.")
