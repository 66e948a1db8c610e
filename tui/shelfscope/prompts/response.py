"""What a provider answers for one turn, in one shape for every provider."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.prompts.request import Block, BlockKind


class Tokens(NamedTuple):
    """As the provider reported them. `input` leaves out what the cache read or wrote."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def sent(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @classmethod
    def total(cls, some: Iterable["Tokens"]) -> "Tokens":
        return cls(*map(sum, zip(*some, strict=True)))


class ExtraStep(NamedTuple):
    """Work beside the answer that is billed on its own, such as a compaction or an advisor's."""

    # Empty if it is the model that answered.
    model: str
    tokens: Tokens


class Billing(NamedTuple):
    """What a response says of its price, beyond its `Tokens`."""

    # The cost in dollars, if the response states it.
    stated_cost: float | None = None
    # Counts that may have a price of their own, by their names in genai-prices.
    details: tuple[tuple[str, int], ...] = ()
    # A service that is not the usual one, such as `("service_tier", "flex")`.
    service: tuple[tuple[str, str], ...] = ()
    # The response's `Tokens` include those of these steps.
    steps: tuple[ExtraStep, ...] = ()
    # Whether all that it wrote to the cache is kept for an hour, if it says.
    is_hour_cache: bool | None = None
    # For a stream that reported no usage, our own estimate. No total includes it.
    estimate: Tokens | None = None


class ProviderError(NamedTuple):
    """`status` is the HTTP status, which is 200 for an error in the middle of a stream."""

    status: int
    code: str
    message: str


class Response(NamedTuple):
    """`stop_reason` is the provider's own word. It is empty if the response was cut off."""

    blocks: tuple[Block, ...] = ()
    tokens: Tokens = Tokens()
    model: str = ""
    id: str = ""
    stop_reason: str = ""
    error: ProviderError | None = None
    billing: Billing | None = None
    # OpenAI marks a refusal in the message, and gives an ordinary stop reason.
    is_refusal: bool = False
    # Whether it is a stream that ended in `[DONE]`. Some servers then give no stop reason.
    has_ended: bool = False

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if block.kind is BlockKind.TEXT)

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.blocks if block.kind is BlockKind.TOOL_CALL]


def reply(
    text: str = "", calls: Iterable[tuple[str, Record]] = (), tokens: Tokens | None = None
) -> Response:
    """A scripted response: some text, then calls as `(tool, arguments)`."""
    blocks = [Block("assistant", text)] if text else []
    for tool, arguments in calls:
        call = f"{tool} {json.dumps(arguments)}"
        blocks.append(Block("assistant", call, BlockKind.TOOL_CALL, tool=tool))
    return Response(tuple(blocks), tokens or Tokens())
