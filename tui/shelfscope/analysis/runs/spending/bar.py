"""A run's cost as one bar of characters. Each kind has its own glyph, so colour is not needed."""

from collections.abc import Sequence

from shelfscope.analysis.runs.spending.split import Share, SpendKind

GLYPHS = {
    SpendKind.PROMPT: "░",
    SpendKind.CONVERSATION: "█",
    SpendKind.NEW_INPUT: "▒",
    SpendKind.OUTPUT: "■",
    SpendKind.CACHE_BREAK: "!",
    SpendKind.SUB_AGENT: "≡",
    SpendKind.SIDE_REQUEST: "·",
}
NAMES = {
    SpendKind.PROMPT: "prompt",
    SpendKind.CONVERSATION: "read again",
    SpendKind.NEW_INPUT: "new input",
    SpendKind.OUTPUT: "output",
    SpendKind.CACHE_BREAK: "cache breaks",
    SpendKind.SUB_AGENT: "sub-agents",
    SpendKind.SIDE_REQUEST: "side requests",
}


def largest_first(spend: Sequence[Share]) -> list[Share]:
    """The order in which the bar and its legend show the kinds."""
    return sorted(spend, key=lambda share: -share.cost)


def segments(spend: Sequence[Share], width: int) -> list[tuple[SpendKind, str]]:
    """Each kind's stretch of a bar that is `width` cells long. A tiny share may get no cell."""
    total = sum(share.cost for share in spend)
    found, so_far, start = [], 0.0, 0
    for share in largest_first(spend):
        so_far += share.cost
        end = round(width * so_far / total)
        found.append((share.kind, GLYPHS[share.kind] * (end - start)))
        start = end
    return found


def percent(share: Share, spend: Sequence[Share]) -> str:
    """Such as "41%" or "<1%"."""
    fraction = share.cost / sum(each.cost for each in spend)
    return "<1%" if fraction <= 0.005 else f"{fraction:.0%}"


def label(share: Share, spend: Sequence[Share]) -> str:
    """Such as "output 41%"."""
    return f"{NAMES[share.kind]} {percent(share, spend)}"
