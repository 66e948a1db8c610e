"""How a context is drawn, whether it is predicted, captured or a turn of a recorded run."""

from collections.abc import Callable, Hashable, Iterator

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.base.text import clip, first_line, size
from shelfscope.prompts.bill import Charge, bar, bill
from shelfscope.prompts.context import Context, Part
from shelfscope.sources.entries import PartKind

_MARGIN = 24
_MOST_CHARGES = 8
_MOST_PARTS = 1500


def bill_rows(context: Context, shown_as: Callable[[str], str], width: int) -> Iterator[Row]:
    """Each source with a bar, largest first."""
    charges = bill(context)
    if len(charges) > _MOST_CHARGES + 1:
        rest = charges[_MOST_CHARGES:]
        totals = sum(charge.bytes for charge in rest), sum(charge.tokens for charge in rest)
        charges[_MOST_CHARGES:] = [Charge(f"{len(rest):,} more", *totals, ())]
    cells, largest = (
        min(max(width - _MARGIN - 26, 6), 40),
        max((c.tokens for c in charges), default=0),
    )
    for title, amount, estimate, parts, file in charges:
        name = styled.column(styled.line(_tail(shown_as(file) if file else title)), _MARGIN)
        drawn = styled.padded(bar(estimate, largest, cells), cells, styled.ACCENT)
        figures = styled.line(
            (f" ≈{estimate:,}".rjust(9), "bold"), styled.muted(f"{amount:,} B".rjust(11))
        )
        yield Row(styled.line(name, " ", drawn, figures), key=("bill", next(iter(parts), None)))


def _tail(text: str) -> str:
    return text if len(text) <= _MARGIN else "…" + text[1 - _MARGIN :]


def key_of_part(part: Part) -> Hashable:
    """What selects the part's row. A server's tools share one file."""
    return part.name if part.kind is PartKind.TOOL else part.source


def part_rows(
    context: Context, shown_as: Callable[[str], str], is_unfolded: bool
) -> Iterator[Row | Text]:
    """The text, with each part's source in the margin. The host's own is folded at first."""
    own: list[Part] = []

    def margin(text: str, style: str) -> Text:
        return styled.line(
            styled.column(styled.line((_tail(text), style)), _MARGIN), styled.muted(" │ ")
        )

    def folded() -> Iterator[Row]:
        if own:
            amount = styled.in_bytes(sum(size(part.text) for part in own))
            text = styled.muted(f"… {amount}: {clip(first_line(own[0].text), 30)}")
            yield Row(text, lead=margin(context.title, styled.MUTED))
            own.clear()

    parts = [
        part for part in context.parts if not (part.kind is PartKind.TOOL and part.text[:1] == "{")
    ]
    for part in parts[:_MOST_PARTS]:
        is_own = part.source is None and part.kind not in (
            PartKind.MESSAGE,
            PartKind.OTHER,
            PartKind.HOOK,
        )
        if is_own and not is_unfolded:
            own.append(part)
            continue
        yield from folded()
        source = shown_as(part.source).removesuffix("/SKILL.md") if part.source else ""
        if part.kind in (PartKind.TOOL, PartKind.SERVER):
            source = part.owner
        lead = (
            margin(source, styled.ACCENT)
            if source
            else margin(context.title if is_own else part.name, styled.MUTED)
        )
        yield Row(styled.block(part.text.strip("\n")), key=key_of_part(part), lead=lead)
    yield from folded()
    if len(parts) > _MOST_PARTS:
        yield styled.muted(f"… {len(parts) - _MOST_PARTS:,} more parts; C copies them all")
