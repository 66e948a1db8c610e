"""How a host's prompt, tools and search results are drawn."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from shelfscope.analysis.builders.protocol import SearchResult
from shelfscope.app import styled
from shelfscope.app.panes.context_rows import Showing, part_rows
from shelfscope.app.rows import Row
from shelfscope.base.errors import AxError
from shelfscope.base.text import count, size
from shelfscope.hosts import registry
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.sources.entries import OFF, Entry, PartKind, Status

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


def tool_list(host: "HostBuilder") -> tuple[Text, list[Part | Entry | Text]]:
    """A headline, and the tools: those sent in full, largest first, and then the others."""
    context = host.context
    sent = sorted((p for p in context.parts if p.is_definition), key=lambda p: -len(p.text))
    names = {part.name for part in sent}
    others = [e for e in context.entries if e.kind is PartKind.TOOL and e.name not in names]
    items: list[Part | Entry | Text] = []
    for title, group in (("sent in full", sent), ("deferred or missing", others)):
        if group:
            items += [styled.heading(f"{title} {len(group):,}"), *group]
    if context.evidence is not Evidence.PREDICTED:
        total = f"about {context.token_counter()(sent):,} tokens"
        sends = f"{context.title} sends {count(len(sent), 'tool')}: "
        return styled.line(sends, (total, "bold")), items
    servers = [spec for spec in host.prediction.servers if not spec.off]
    items.append(styled.heading(f"servers {len(servers)}", "c connects one, for the Console"))
    for spec in servers:
        items.append(styled.line(f" {spec.label}  ", styled.muted(host.shown(spec.file))))
    return styled.line("Files cannot tell which tools there are. Press a to ask the host."), items


def tool_line(item: Part | Entry, width: int) -> Text:
    """One tool of `tool_list`."""
    name = styled.line(item.name, styled.muted(f"  {item.owner}"))
    if isinstance(item, Entry):
        return styled.spread(name, styled.word(item.status), width)
    return styled.spread(name, styled.muted(styled.in_bytes(size(item.text))), width)


class HostSearch(NamedTuple):
    """A query for a host's own tool search. `answer` is None while the host is running."""

    host: "HostBuilder"
    query: str
    answer: SearchResult | AxError | None = None


def search_rows(name: str, search: HostSearch | None) -> Iterator[Row | Text]:
    """The tools that the host's search returned, or how to run it."""
    host = registry.host(name)
    if not host.search_tool:
        yield styled.line(f"{host.title} has no tool search: it sends every tool in full.")
    elif search is None:
        yield styled.line(
            f"Enter starts {host.title} against a stand-in, and calls its {host.search_tool}."
        )
    elif search.answer is None:
        yield styled.muted(f"asking {host.title}…")
    elif isinstance(search.answer, AxError):
        yield styled.error_line(search.answer)
    else:
        note = f"for {search.query!r}, best first" if search.answer.matches else "nothing"
        yield styled.heading(f"{host.title} returns", note)
        for rank, match in enumerate(search.answer.matches, 1):
            yield Row(styled.line(match.name), lead=styled.muted(f"{rank}  "))
