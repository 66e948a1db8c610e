"""How a host's prompt is drawn."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from shelfscope.analysis.changes.change import Change
from shelfscope.app import styled
from shelfscope.app.panes.context_rows import bill_rows, part_rows
from shelfscope.app.rows import Row
from shelfscope.core.errors import AxError
from shelfscope.core.text import count, tokens
from shelfscope.hosts import registry
from shelfscope.live.host import HostBuilt
from shelfscope.prompts.context import Context, Evidence
from shelfscope.sources.entries import Status


def headline(context: Context) -> Text:
    """Two lines: whose prompt this is and its size, and how the entries fared."""
    total = (f"about {count(tokens(context.bytes), 'token')}", "bold")
    counts = Counter(entry.status for entry in context.entries)
    tally = Text(" · ").join(
        styled.line(f"{counts[s]:,} ", styled.word(s)) for s in Status if counts[s]
    )
    lead = styled.line(f"{context.title} tells its model ", total, " before your first word")
    if context.evidence is Evidence.PREDICTED:
        lead = styled.line("Your files add ", total, f" to what {context.title} tells its model")
    return Text("\n").join([lead, tally])


def prompt_rows(
    host: HostBuilt, width: int, error: AxError | None = None, is_unfolded: bool = False
) -> Iterator[Row | Text | None]:
    """The bill, then the text. `error` is why the host could not be asked."""
    context = host.context
    if error:
        yield from (
            styled.line((f"Cannot {error.action}: {error.subject}. ", "red"), error.recovery),
            None,
        )
    yield from bill_rows(context, host.host_env.shown, width)
    if not context.parts:
        roots = registry.host(context.host).skill_roots(host.host_env.afresh())
        yield styled.heading(f"No file of yours reaches {context.title} here")
        yield styled.line(
            "Looked for instructions, and for skills in ",
            ", ".join(map(host.host_env.shown, roots[:6])),
        )
    notes = ["Resident text is what stays in every request.", *context.notes]
    if context.evidence is Evidence.PREDICTED:
        notes.append(f"Press a to ask {context.title} itself, and see all that it sends.")
    yield from (None, styled.line((" ".join(notes), f"italic {styled.MUTED}")), None)
    yield from part_rows(context, host.host_env.shown, is_unfolded)


def last_save(change: Change | None) -> Text:
    """What the last save changed, in one line."""
    if change is None:
        return styled.muted("last save: none yet")
    return styled.line(styled.muted("last save: "), (change.headline(), "yellow"))
