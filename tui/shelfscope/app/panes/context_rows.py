"""How the parts of a host's prompt are drawn, each with its source in the margin."""

from collections.abc import Callable, Hashable, Iterator
from enum import Enum, auto

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.base.text import clip, first_line, size
from shelfscope.prompts.context import Context, Part
from shelfscope.sources.entries import PartKind

_MARGIN = 24
_MOST_PARTS = 1500


class Showing(Enum):
    """How much of a prompt is drawn."""

    # Everything, with each stretch of the host's own text as one line.
    FOLDED = auto()
    UNFOLDED = auto()
    OWN_FILES = auto()


def is_hosts_own(part: Part) -> bool:
    """Whether the part is text that the host itself wrote."""
    is_from_elsewhere = part.kind in (PartKind.MESSAGE, PartKind.OTHER, PartKind.HOOK)
    return part.source is None and not is_from_elsewhere and bool(part.text.strip())


def _tail(text: str) -> str:
    return text if len(text) <= _MARGIN else "…" + text[1 - _MARGIN :]


def key_of_part(part: Part) -> Hashable:
    """What selects the part's row. A server's tools share one file."""
    return part.name if part.kind is PartKind.TOOL else part.source


def part_rows(
    context: Context, shown_as: Callable[[str], str], showing: Showing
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
            text = styled.muted(f"… {amount} folded: {clip(first_line(own[0].text), 24)}")
            yield Row(text, lead=margin(context.title, styled.MUTED))
            own.clear()

    parts = [part for part in context.parts if part.text.strip() and not part.is_definition]
    if showing is Showing.OWN_FILES:
        parts = [part for part in parts if part.is_users_own]
    for part in parts[:_MOST_PARTS]:
        is_own = is_hosts_own(part)
        if is_own and showing is Showing.FOLDED:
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
