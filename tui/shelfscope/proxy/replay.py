"""Answers requests from a recording, for as long as they are the ones that it holds."""

import difflib
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from blake3 import blake3

from shelfscope.base.jsontext import MAX_DEPTH, Record, pruned
from shelfscope.base.text import clip
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.proxy.stand_in import Received, Reply
from shelfscope.runs.jsonl import parse
from shelfscope.runs.model import Run
from shelfscope.runs.recordings.lines import Exchange, unpack
from shelfscope.runs.recordings.pieces import PieceReader
from shelfscope.runs.recordings.reader import handles_of

# Ids that a client makes anew for each run, and that the model never sees.
_RUN_IDS = {"metadata", "client_metadata", "prompt_cache_key", "user_prompt_id", "session_id"}
_MOST_DIFF_LINES = 60


class _Recorded(NamedTuple):
    run: Run
    turn: int
    pieces: PieceReader
    exchange: Exchange

    @property
    def body(self) -> Record:
        return parse(self.pieces.body(self.exchange.request) or b"") or {}


def _lines(value: object, at: str) -> Iterator[tuple[str, str]]:
    """Each value in some JSON, after its pointer. The order of keys is ignored."""
    if isinstance(value, dict) and value:
        for key in sorted(value.keys() - (_RUN_IDS if at in ("", "/request") else set())):
            yield from _lines(value[key], f"{at}/{key}")
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _lines(item, f"{at}/{index}")
    else:
        yield at, value if isinstance(value, str) else json.dumps(value)


class Replayer:
    """`runs` are those of one recording. Requests may come in another order, as parallel ones do.

    At the first request that it does not hold, `difference` is set and `on_difference` is called.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        masks: Sequence[re.Pattern[str]],
        on_difference: Callable[[], None],
    ) -> None:
        self.difference = ""
        self._masks, self._on_difference = masks, on_difference
        self._waiting: dict[bytes, deque[_Recorded]] = defaultdict(deque)
        turns = [
            _Recorded(run, n, pieces, handle.exchange)
            for run in runs
            for n, (pieces, handle) in enumerate(handles_of(run))
        ]
        for recorded in sorted(turns, key=lambda each: each.exchange.time_ms):
            queue = self._waiting[_digest(self._masked(recorded.body, recorded.exchange.path))]
            # A request that failed and was retried is answered with the retry's response.
            if queue and (queue[-1].exchange.status != 200 or queue[-1].exchange.broken):
                queue.pop()
            queue.append(recorded)

    def _masked(self, body: Record, path: str) -> list[str]:
        """Gemini names the model in the path, so its last step is compared too."""
        lines = []
        for at, text in (("path", path.rpartition("/")[2]), *_lines(pruned(body, MAX_DEPTH), "")):
            for mask in self._masks:
                text = mask.sub("‹masked›", text)
            lines += [f"{at}: {line}" for line in text.split("\n")]
        return lines

    def unasked(self) -> list[tuple[Run, int]]:
        """The recorded turns that no request has matched, oldest first."""
        return [(each.run, each.turn) for each in self._left()]

    def _left(self) -> list[_Recorded]:
        left = (each for queue in self._waiting.values() for each in queue)
        return sorted(left, key=lambda each: each.exchange.time_ms)

    def answer(self, received: Received) -> Reply | Response:
        lines = self._masked(received.body, received.path)
        queue = self._waiting.get(_digest(lines))
        if queue and not self.difference:
            exchange = queue.popleft().exchange
            content_type = exchange.content_type or "application/json"
            return Reply(exchange.status or 502, content_type, unpack(exchange.response))
        if not self.difference:
            self.difference = self._describe(lines)
            self._on_difference()
        message = "shelfscope: this request differs from the recording"
        return Response(error=ProviderError(400, "invalid_request_error", message))

    def _describe(self, lines: list[str]) -> str:
        """The diff against the nearest of the runs' next turns."""
        next_turns = {each.run.id: each for each in reversed(self._left())}.values()
        if not next_turns:
            return "The agent sent a request after the recording's last."
        sides = [(each, self._masked(each.body, each.exchange.path)) for each in next_turns]
        nearest, old = min(sides, key=lambda side: len(set(lines).symmetric_difference(side[1])))
        diff = [*difflib.unified_diff(old, lines, n=1, lineterm="")][2:]
        shown = [clip(line, 2000) for line in diff if not line.startswith("@@")]
        if len(shown) > _MOST_DIFF_LINES:
            shown[_MOST_DIFF_LINES:] = [f"… and {len(shown) - _MOST_DIFF_LINES:,} more lines"]
        heading = f"A request differs from turn {nearest.turn} of {nearest.run.id[:8]}"
        advice = "If only a clock or an id differs, add --mask REGEX."
        return "\n".join([f"{heading} (- recorded, + now):", *shown, advice])


def _digest(lines: list[str]) -> bytes:
    return blake3("\n".join(lines).encode(errors="surrogatepass")).digest()
