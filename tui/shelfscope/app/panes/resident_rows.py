"""How the Catalog's Resident segment is drawn."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from rich.text import Text

from shelfscope.analysis.advice.cost import cost
from shelfscope.analysis.advice.standings import overflow_advice
from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.base.text import size, tokens
from shelfscope.catalog.index import Standing
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import BUILT_IN, Snapshot

# The key of the row that counts the overflow.
MORE = ("more",)
_WHOSE = (
    "Below is what your own agent would send with every request: a short list of its skills and "
    "tools, which we call the Catalog. Press o to see what Claude Code and others send."
)
_LEGEND = (
    "The list has a fixed size, so entries get a hint while there is room, then only a name, and "
    "then are only counted. The model can still search for them all. Press + for more room."
)
_IN_PLAIN_WORDS = {
    Standing.HINTED: "with hint",
    Standing.BARE: "name only",
    Standing.OVERFLOW: "unlisted",
}


def key_of(entry: Entry) -> Hashable:
    """The key of the row that stands for the entry."""
    return MORE if entry.standing is Standing.OVERFLOW else entry.label


def _plain(standing: str) -> tuple[str, str]:
    return _IN_PLAIN_WORDS[Standing(standing)], styled.WORDS[standing]


def figures(snapshot: Snapshot) -> Text:
    """Two lines: how full the index is, and what a turn costs."""
    used, ceiling = size(snapshot.view.index.text), snapshot.view.settings.ceiling
    packed, spent = snapshot.view.index, cost(snapshot)
    counts = Counter(slot.standing for slot in packed.slots)
    counts[Standing.OVERFLOW] = len(packed.overflow)
    tally = (styled.line(f"{n:,} ", _plain(standing)) for standing, n in counts.items() if n)
    is_trial = snapshot.options.ceiling is not None
    rows = [
        styled.line(
            ("trial ", "bold yellow") if is_trial else ("room ", styled.MUTED),
            styled.gauge(used, ceiling, 10),
            (f" {used:,}", "bold"),
            f" / {ceiling:,} B  ",
            Text(" · ").join(tally),
        ),
        styled.line(
            ("sent each turn ", styled.MUTED),
            (styled.in_bytes(spent.turn), "bold"),
            (f" (≈{tokens(spent.turn):,} tokens) · all in full ", styled.MUTED),
            (styled.in_bytes(spent.in_full), "bold"),
            (f" (≈{tokens(spent.in_full):,})", styled.MUTED),
        ),
    ]
    return Text("\n").join(rows)


def text_rows(snapshot: Snapshot, paths: Sequence[str]) -> Iterator[Row | Text | None]:
    """The exact text, with what each line costs."""

    def figure(line: str, standing: str = "") -> Text:
        mark = _plain(standing) if standing else ""
        return styled.line(mark, (f"{styled.in_bytes(size(line)):>6}", styled.MUTED))

    packed = snapshot.view.index
    yield styled.line((_WHOSE, f"italic {styled.ACCENT}"))
    if advice := overflow_advice(snapshot):
        yield styled.line((advice, "yellow"))
    for line in (snapshot.view.preamble() + packed.header).split("\n")[:-1]:
        yield Row(styled.line(line), figure(line + "\n"))
    for entry, standing, line in packed.slots:
        label = (entry.label, styled.WORDS[standing])
        text = styled.line("- ", label, line[len(entry.label) + 2 : -1])
        yield Row(text, figure(line, "bare" if standing is Standing.BARE else ""), entry.label)
    if packed.more:
        more = styled.line((packed.more.strip(), styled.WORDS["overflow"]))
        yield Row(more, figure(packed.more, "overflow"), MORE)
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
