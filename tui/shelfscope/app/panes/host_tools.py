"""How a host's tools, and the results of its own tool search, are drawn."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from shelfscope.analysis.builders.protocol import SearchResult
from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.app.state import State
from shelfscope.base.errors import AxError
from shelfscope.base.text import count, size
from shelfscope.hosts import registry
from shelfscope.prompts.context import Context, Part
from shelfscope.sources.entries import Entry, PartKind

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder

_BAR_WIDTH = 12


def tool_list(context: Context) -> tuple[Text, list[Part | Entry | Text]]:
    """A headline, and the tools: those sent in full, largest first, and then the others."""
    sent = sorted((p for p in context.parts if p.is_definition), key=lambda p: -size(p.text))
    names = {part.name for part in sent}
    others = [e for e in context.entries if e.kind is PartKind.TOOL and e.name not in names]
    items: list[Part | Entry | Text] = []
    if sent:
        items += [styled.heading(f"{count(len(sent), 'tool')} in full", "largest first"), *sent]
    if others:
        items += [styled.heading(f"{count(len(others), 'tool')} not in full"), *others]
    total = f"about {count(context.token_counter()(sent), 'token')}"
    sends = f"{context.title} sends {count(len(sent), 'tool')} with every request: "
    return styled.line(sends, (total, "bold")), items


def tool_line(item: Part | Entry, largest: int, width: int) -> Text:
    """One tool of `tool_list`. Its bar compares its size with that of the `largest`."""
    name = styled.line(item.name, styled.muted(f"  {item.owner}"))
    if isinstance(item, Entry):
        return styled.spread(name, styled.word(item.word), width)
    used = size(item.text)
    bar = "━" * max(used * _BAR_WIDTH // max(largest, 1), 1)
    figure = styled.line(
        styled.padded(bar, _BAR_WIDTH, styled.ACCENT), styled.in_bytes(used).rjust(10)
    )
    return styled.spread(name, figure, width)


def definition_rows(tool: Part) -> Iterator[Text | None]:
    """A tool's description as text, since a host's runs to many paragraphs, and then the rest."""
    definition = json.loads(tool.text)
    description = definition.get("description")
    if isinstance(description, str) and description:
        del definition["description"]
        yield styled.heading(tool.name, f"its description is {styled.in_bytes(size(description))}")
        yield from (styled.block(description), None, styled.heading("The rest of its definition"))
    yield styled.json_block(definition)


def rows_before_asking(state: State, host: "HostBuilder") -> Iterator[Row | Text | None]:
    """How to get the host's tools, which no file lists, and the servers that it would start."""
    title = host.context.title
    yield styled.heading(f"The tools that {title} sends, and the size of each")
    if state.is_asking:
        yield styled.line(f"Asking {title}…")
    else:
        yield styled.line(
            "Files cannot tell which tools there are. ",
            (f"Press a to ask {title}.", "bold"),
            " It starts against a stand-in for the model, so no tokens are spent.",
        )
    if state.ask_error:
        yield from (None, styled.error_line(state.ask_error))
    yield None
    servers = [spec for spec in host.prediction.servers if not spec.off]
    if not servers:
        yield styled.muted("Your files declare no MCP server for it, which would add more tools.")
        return
    title = f"{count(len(servers), 'MCP server')} in your files"
    yield styled.heading(title, "c connects one, to call its tools in the Console")
    for spec in servers:
        yield styled.line(spec.label, "  ", styled.muted(state.location(spec.file, spec.line)))


class HostSearch(NamedTuple):
    """A query for a host's own tool search. `answer` is None while the host is running."""

    host: "HostBuilder"
    query: str
    answer: SearchResult | AxError | None = None


def search_rows(name: str, search: HostSearch | None) -> Iterator[Row | Text | None]:
    """The tools that the host's search returned, or what that search is and how to run it."""
    host = registry.host(name)
    if not host.search_tool:
        yield styled.heading(f"{host.title} has no tool search")
        yield styled.line(
            "This pane shows what a model finds when it searches for a tool. "
            f"{host.title} sends every tool in full, so there is nothing to search."
        )
        yield None
        yield field("2", "shows those tools, and the size of each", 3)
        yield field("o", "goes to the next host, or to the Catalog", 3)
    elif search is None:
        yield styled.heading(f"Would {host.title}'s model find your tool?")
        yield styled.line(
            f"When {host.title} holds tools back, its model must search for them with "
            f"{host.search_tool}. ",
            ("Type a few words, and press Enter.", "bold"),
        )
        yield None
        yield styled.muted(
            f"Enter starts {host.title} against a stand-in for the model, so no tokens are spent."
        )
    elif search.answer is None:
        yield styled.line(f"Asking {host.title}…")
    elif isinstance(search.answer, AxError):
        yield styled.error_line(search.answer)
    elif not search.answer.matches:
        yield styled.heading(f"{host.title} finds no tool", f'for "{search.query}"')
        yield styled.line(
            "Try words from a tool's name or description. It searches only the tools that it "
            "holds back, and not those that it sends in full."
        )
    else:
        found = f"{host.title} finds {count(len(search.answer.matches), 'tool')}"
        yield styled.heading(found, f'for "{search.query}", best first')
        for rank, match in enumerate(search.answer.matches, 1):
            yield Row(styled.line(match.name), lead=styled.muted(f"{rank}  "))
