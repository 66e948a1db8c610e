"""How a host's prompt, tools and search results are drawn."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.panes.context_rows import Showing, part_rows
from shelfscope.app.rows import Row
from shelfscope.base.errors import AxError
from shelfscope.base.text import count
from shelfscope.hosts import registry
from shelfscope.prompts.context import Context, Evidence
from shelfscope.sources.entries import OFF, Status

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder


def headline(context: Context) -> Text:
    """Two lines: the prompt's size and the user's share of it, and how the entries fared."""
    total = (f"about {count(context.tokens, 'token')}", "bold")
    counts = Counter(OFF if entry.is_off else entry.status for entry in context.entries)
    tally = Text(" · ").join(
        styled.line(f"{counts[s]:,} ", styled.word(s)) for s in (*Status, OFF) if counts[s]
    )
    if context.evidence is Evidence.PREDICTED:
        lead = styled.line("Your files add ", total, f" to what {context.title} tells its model")
    else:
        own = context.token_counter()([part for part in context.parts if part.is_users_own])
        share = (f"{own:,}", "bold")
        lead = styled.line(f"{context.title} starts with ", total, ", ", share, " from your files")
    return Text("\n").join([lead, tally])


def prompt_rows(
    host: "HostBuilder", showing: Showing, error: AxError | None = None
) -> Iterator[Row | Text | None]:
    """The text, and then what it leaves out. `error` is why the host could not be asked."""
    context = host.context
    if error:
        yield from (styled.error_line(error), None)
    if showing is Showing.OWN_FILES:
        yield styled.heading("Only your own files", "y shows all the text")
    lacks_own = not any(part.is_users_own for part in context.parts)
    if not context.parts or (lacks_own and showing is Showing.OWN_FILES):
        roots = registry.host(context.host).skill_roots(host.host_env.afresh())
        yield styled.heading(f"No file of yours reaches {context.title} here")
        yield styled.line(
            "Looked for instructions, and for skills in ",
            ", ".join(map(host.host_env.shown, roots[:6])),
        )
    yield from part_rows(context, host.host_env.shown, showing)
    notes = list(context.notes)
    if context.evidence is Evidence.PREDICTED:
        notes.append(f"Press a to ask {context.title} itself, and see all that it sends.")
    yield from (None, styled.line((" ".join(notes), f"italic {styled.MUTED}")))
