"""Reads a VCR cassette, and gives its requests to models to the code that all exchanges share."""

import os
import re
from collections.abc import Callable

from shelfscope.base.findings import Severity
from shelfscope.base.jsontext import record_of
from shelfscope.prompts.wire import is_turn
from shelfscope.runs.cassettes.document import RECORD_AGAIN, Interaction, read_interactions
from shelfscope.runs.cassettes.interactions import BODY_KEYS, CassetteExchange
from shelfscope.runs.draft import Draft
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.exchange_reader import ExchangeReader
from shelfscope.sources.cassette_files import starts_as_cassette

_ENDING = re.compile(r"(\.(ya?ml|json))?(\.gz)?$")


class Cassette(ExchangeReader):
    """A cassette. It is written whole, and so is read whole."""

    source = "cassette"
    owns_history = True

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return starts_as_cassette(start)

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        self.file = path
        for interaction in read_interactions(path):
            self.line = interaction.line
            self._add(interaction)
        progress(os.path.getsize(path))

    def _add(self, interaction: Interaction) -> None:
        try:
            stored = CassetteExchange(interaction.fields)
        except ValueError as error:
            self._report_damage(str(error))
            return
        body = stored.body()
        if not is_turn(stored.exchange.method, stored.exchange.path):
            self.skip("(not a turn)")
            self.add_other(stored)
            return
        if body is None:
            self._report_damage("its request's body is not a JSON object")
            return
        request = record_of(interaction.fields.get("request"))
        body_key = next(key for key in BODY_KEYS if key in request)

        def line_of(pointer: str) -> int:
            return interaction.line_of([body_key, *pointer.split("/")[1:]])

        self.add_exchange(stored, body, stored.raw_response(), line_of)

    def _report_damage(self, cause: str) -> None:
        self.skip("(bad interaction)")
        self.is_damaged = True
        message = f"the interaction is skipped, because {cause}"
        self.report(Severity.WARNING, "bad-line", message, RECORD_AGAIN)

    def new_run(self, first: Exchange) -> Draft:
        """The first run has the file's name as its id, and each later one a number after that."""
        name = _ENDING.sub("", os.path.basename(self.file))
        return self.draft(f"{name}-{len(self.drafts) + 1}" if self.drafts else name)
