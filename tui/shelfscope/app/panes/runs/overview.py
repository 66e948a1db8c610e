"""The lines around a run and the table: its title, what it spent on, and the status."""

from collections.abc import Sequence

from rich.text import Text

from shelfscope.analysis.listing.rows import kind_of
from shelfscope.analysis.runs.spending import bar
from shelfscope.analysis.runs.spending.split import Share, SpendKind
from shelfscope.app import styled
from shelfscope.app.panes.runs.details import count_unread, failing_today
from shelfscope.app.panes.runs.turn_views import Mark
from shelfscope.base.text import clip, count
from shelfscope.live.runs import RunsState
from shelfscope.runs.summary import Summary

_SHORTEST_BAR, _LONGEST_BAR = 20, 40


def _progress_line(done: int, total: int) -> Text:
    amount = f" {done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
    return styled.line("reading ", styled.gauge(done, total, 24), amount)


def table_status(found: RunsState, mark: Mark | None) -> Text:
    """The line under the table of runs: the progress of reading, its problems, and the mark."""
    parts = []
    if found.progress:
        parts.append(_progress_line(*found.progress))
    if unread := count_unread(found):
        parts.append(styled.line((f"▲ {count(unread, 'problem')} in reading: press D", "yellow")))
    if mark:
        marked = f"marked {mark} {clip(mark.run.about, 24)}", "yellow"
        parts.append(styled.line(marked, styled.muted("  Open another run to compare.")))
    return Text("  ").join(parts)


def title_line(found: RunsState, shown: Summary | None, related: str, width: int) -> Text:
    """The title of the run that is `shown`, with its length and cost or the progress of reading.

    `related` counts the runs that came from it, and is left out if there is no room.
    """
    if found.store_error and not found.run:
        return styled.line((str(found.store_error), "red"))
    run = shown or found.run
    name = (found.titles.get(run.identity) or run.about or run.id) if run else ""
    title = styled.line((name, "bold"))
    if shown and (kind := kind_of(shown)):
        title = styled.line((f"{kind} · ", "blue"), title)
    if found.progress:
        return styled.spread(title, _progress_line(*found.progress), width)
    if found.run is None:
        return styled.spread(title, styled.muted("reading…"), width)
    facts = styled.line(found.report.headline(is_brief=width < 90) if found.report else "")
    if failing := failing_today(found.replay):
        facts = styled.line(facts, " · ", failing)
    hint = styled.muted(f"  R opens {related}")
    if related and title.cell_len + hint.cell_len + facts.cell_len < width:
        title = styled.line(title, hint)
    return styled.spread(title, facts, width)


def _colour_of(kind: SpendKind) -> str:
    """The bar's kinds differ by pattern. More colours would be taken for the chart's layers."""
    return "red" if kind is SpendKind.CACHE_BREAK else styled.MUTED


def spend_line(spend: Sequence[Share], width: int) -> Text:
    """What the money went on: a bar and its whole legend, or else the largest kinds in words."""
    shares = bar.largest_first(spend)
    lead = styled.muted("Cost: ")
    key = Text("  ").join(
        styled.line((bar.GLYPHS[each.kind], _colour_of(each.kind)), " ", bar.label(each, spend))
        for each in shares
    )
    room = min(width - lead.cell_len - key.cell_len - 3, _LONGEST_BAR)
    if room >= _SHORTEST_BAR:
        cells = ((cells, _colour_of(kind)) for kind, cells in bar.segments(spend, room))
        return styled.line(lead, key, "   ", *cells)
    labels = [bar.label(share, spend) for share in shares]
    while len(labels) > 1 and lead.cell_len + len(", ".join(labels)) > width:
        labels.pop()
    return styled.line(lead, ", ".join(labels))
