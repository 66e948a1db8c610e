"""Reads a VCR cassette, and gives its requests to models to the code that all exchanges share."""

import os
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from shelfscope.base.findings import Severity
from shelfscope.base.jsontext import record_of
from shelfscope.base.text import count
from shelfscope.runs.cassettes.document import RECORD_AGAIN, Interaction, read_interactions
from shelfscope.runs.cassettes.interactions import BODY_KEYS, CassetteExchange
from shelfscope.runs.draft import Draft
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.exchange_reader import ExchangeReader
from shelfscope.sources.cassette_files import starts_as_cassette

_ENDING = re.compile(r"(\.(ya?ml|json))?(\.gz)?$")
# The ends of paths that ask a model for a turn in none of the wire formats.
_UNREAD_API = re.compile(
    r"/(converse|converse-stream|invoke-with-response-stream|api/chat|api/generate|v[12]/chat"
    r"|v1/complete|completions|v1beta/interactions)$"
)


class Cassette(ExchangeReader):
    """A cassette. It is written whole, and so is read whole."""

    source = "cassette"
    owns_history = True

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return starts_as_cassette(start)

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        self.file = path
        others: list[CassetteExchange] = []
        unread: list[tuple[int, str]] = []
        providers = set()
        for interaction in read_interactions(path):
            self.line = interaction.line
            stored = CassetteExchange(interaction.fields)
            if stored.asks_for_a_turn():
                self._add_turn(stored, interaction)
                providers.add(urlsplit(stored.exchange.upstream).netloc)
            elif not stored.exchange.method or "response" not in interaction.fields:
                self._report_damage("the interaction is cut short, and is skipped")
            elif stored.exchange.method == "POST" and (
                api := _UNREAD_API.search(stored.exchange.path)
            ):
                self.skip("(another API)")
                unread.append((self.line, api[0]))
            else:
                self.skip("(not a turn)")
                others.append(stored)
        # A replay needs what else the provider was asked. Other traffic may be a sign-in.
        for stored in others:
            is_to_provider = urlsplit(stored.exchange.upstream).netloc in providers - {""}
            if is_to_provider and "token" not in stored.exchange.path.split("/"):
                self.add_other(stored)
        if unread:
            self._report_unread(unread)
        for run in self.drafts.values():
            # A response that is an error may be the only one with no time.
            times = (turn.time_ms / 1000 for turn in run.turns if turn.time_ms)
            run.started = next(times, run.started)
        progress(os.path.getsize(path))

    def is_about_models(self) -> bool:
        return bool(self.drafts or self.problems)

    def _add_turn(self, stored: CassetteExchange, interaction: Interaction) -> None:
        body = stored.body()
        if body is None:
            cause = stored.damage or "its request's body is not a JSON object"
            self._report_damage(f"the interaction is skipped, because {cause}")
            return
        if stored.damage:
            self._report_damage(f"the turn has no answer, because {stored.damage}")
        request = record_of(interaction.fields.get("request"))
        body_key = next(key for key in BODY_KEYS if key in request)

        def line_of(pointer: str) -> int:
            return interaction.line_of([body_key, *pointer.split("/")[1:]])

        self.add_exchange(stored, body, stored.raw_response(), line_of)

    def _report_damage(self, message: str) -> None:
        self.is_damaged = True
        self.report(Severity.WARNING, "bad-line", message, RECORD_AGAIN)

    def _report_unread(self, unread: list[tuple[int, str]]) -> None:
        """`unread` has the line of each request, and the end of its path."""
        self.line, api = unread[0]
        message = (
            f"shelfscope does not read the API at {api}, so it left out "
            f"{count(len(unread), 'request')} to a model"
        )
        fix = "Use Anthropic's Messages, OpenAI's Chat Completions or Responses, or Gemini's API."
        self.report(Severity.WARNING, "not-a-run", message, fix)

    def new_run(self, first: Exchange) -> Draft:
        """The first run has the file's name as its id, and each later one a number after that."""
        name = _ENDING.sub("", os.path.basename(self.file))
        return self.draft(f"{name}-{len(self.drafts) + 1}" if self.drafts else name)
