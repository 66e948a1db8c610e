"""A full-screen page with a server's instructions, tools, resources and prompts, or its log."""

import asyncio
import contextlib
import json
import time
from collections.abc import Iterator

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.worker import Worker

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.dialog import Dialog
from shelfscope.app.screens.question import Question
from shelfscope.app.screens.reader import Reader
from shelfscope.app.widgets.page import Page
from shelfscope.app.workers import report_failure
from shelfscope.base.jsontext import Record, dig, pretty, record_of, records_of, text_of
from shelfscope.base.text import clip
from shelfscope.mcp.connections import Connections
from shelfscope.mcp.fetched import fetched_text
from shelfscope.mcp.server import Server
from shelfscope.mcp.server_log import Channel
from shelfscope.mcp.uri_templates import expanded, template_variables

_STYLES = {
    Channel.SENT: styled.ACCENT,
    Channel.RECEIVED: "green",
    Channel.STDERR: "yellow",
    Channel.OURS: "magenta",
}
_MOST_LINES, _MAX_LINE_LENGTH = 300, 600


def _item(name: object, marks: str, about: object) -> Row:
    return Row(
        styled.line(
            (str(name), "bold"), (f" {marks}", styled.ACCENT), "  ", clip(text_of(about), 300)
        )
    )


def _offered(server: Server) -> Iterator[Row | Text | None]:
    offer = server.offer
    yield styled.line(
        styled.word(server.state), styled.muted(f"  protocol {offer.protocol or 'unknown'}")
    )
    yield from (styled.line(f"{f.message}. {f.fix}") for f in server.live.findings)
    yield from (None, styled.heading("Instructions"), styled.block(offer.instructions or "none"))
    yield from (None, styled.heading("Tools"))
    for tool in records_of(server.tools):
        marks = [f"{key}={value}" for key, value in record_of(tool.get("annotations")).items()]
        marks += ["outputSchema"] * ("outputSchema" in tool)
        marks += ["(filtered out)"] * (not server.spec.offers(text_of(tool.get("name"))))
        yield _item(tool.get("name"), " ".join(marks), tool.get("description"))
    yield from (None, styled.heading("Resources", "" if offer.resources else "none"))
    for resource in offer.resources:
        yield _item(
            resource.get("uri") or resource.get("uriTemplate"),
            text_of(resource.get("mimeType")),
            resource.get("description") or resource.get("name"),
        )
    yield from (None, styled.heading("Prompts", "" if offer.prompts else "none"))
    for prompt in offer.prompts:
        names = (str(dig(argument, "name")) for argument in records_of(prompt.get("arguments")))
        yield _item(prompt.get("name"), f"({', '.join(names)})", prompt.get("description"))


def _fetchable(server: Server) -> Iterator[tuple[str, str, Record]]:
    """Each resource and prompt: its kind, its name, and a schema for each of its arguments."""
    for resource in server.offer.resources:
        template = text_of(resource.get("uriTemplate"))
        needed = {name: {"type": "string"} for name in template_variables(template)}
        yield "resource", template or text_of(resource.get("uri")), needed
    for prompt in server.offer.prompts:
        arguments = records_of(prompt.get("arguments"))
        needed = {text_of(each.get("name")): each | {"type": "string"} for each in arguments}
        yield "prompt", text_of(prompt.get("name")), needed


def _logged(server: Server) -> Iterator[Row]:
    for when, channel, text in list(server.log.lines)[-_MOST_LINES:]:
        clock = time.strftime("%H:%M:%S", time.localtime(when)) + f".{int(when % 1 * 1000):03d} "
        yield Row(
            styled.line(clip(text, _MAX_LINE_LENGTH)),
            lead=styled.line((clock, styled.MUTED), (f"{channel:<7}", _STYLES[channel])),
        )


class ServerPage(Dialog[None]):
    """Looks the server up by label on each redraw, so it keeps working after a restart."""

    AUTO_FOCUS = "Page"
    BINDINGS = [
        Binding("escape,q,i", "dismiss"),
        Binding("tab", "switch", priority=True),
        Binding("enter", "choose"),
    ]

    def __init__(self, connections: Connections, label: str) -> None:
        super().__init__()
        self._connections, self._label = connections, label
        self._page, self._shows_log = Page(), False

    def compose(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(0.25, self._draw)

    def action_switch(self) -> None:
        self._shows_log = not self._shows_log
        self._draw()
        self.call_after_refresh(
            self._page.scroll_end if self._shows_log else self._page.scroll_home, animate=False
        )

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        report_failure(event)

    def action_choose(self) -> None:
        if server := self._connections.servers.get(self._label):
            (self._read_a_message if self._shows_log else self._fetch_one)(server)

    @work(exclusive=True, exit_on_error=False)
    async def _read_a_message(self, server: Server) -> None:
        lines = list(reversed(server.log.lines))
        options = [f"{line.channel:<7}{line.text[:200]}" for line in lines]
        chosen = await self.app.push_screen_wait(Choice("Which message? Newest first", options))
        if chosen is not None:
            text = await asyncio.to_thread(server.log.whole, lines[chosen])
            with contextlib.suppress(ValueError, RecursionError):
                text = pretty(json.loads(text))
            self.app.push_screen(Reader(f"{self._label}: one message", styled.whole(text), text))

    @work(exclusive=True, exit_on_error=False)
    async def _fetch_one(self, server: Server) -> None:
        items = list(_fetchable(server))
        if not items:
            self.notify("This server lists no resource and no prompt.")
            return
        options = [f"{kind:<9}{name}" for kind, name, _ in items]
        chosen = await self.app.push_screen_wait(Choice("Which one?", options))
        if chosen is None:
            return
        kind, name, needed = items[chosen]
        arguments: Record | None = {}
        if needed:
            schema = {"type": "object", "properties": needed, "required": list(needed)}
            arguments = await self.app.push_screen_wait(Question(self._label, name, schema))
        if arguments is not None:
            given = {key: value for key, value in arguments.items() if value != ""}
            name = expanded(name, given) if kind == "resource" and needed else name
            text = fetched_text(await server.fetch(kind, name, given))
            self.app.push_screen(Reader(f"{self._label}: {name}", styled.whole(text), text))

    def _draw(self) -> None:
        page, server = self._page, self._connections.servers.get(self._label)
        views = ("its log", "what it offers") if self._shows_log else ("what it offers", "its log")
        opens = "a message whole" if self._shows_log else "a resource or prompt"
        page.border_title = styled.line(f"{self._label}: {views[0]}")
        page.border_subtitle = f"Enter opens {opens} · Tab shows {views[1]} · Esc closes"
        follows = self._shows_log and page.scroll_y >= page.max_scroll_y
        if server:
            page.show(_logged(server) if self._shows_log else _offered(server))
        if follows:
            page.scroll_end(animate=False)
