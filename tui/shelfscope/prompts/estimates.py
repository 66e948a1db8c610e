"""Our own count of tokens, for a request or a response that no provider has counted."""

from shelfscope.base.text import size, tokens
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Billing, Response, Tokens


def estimated_tokens(request: Request) -> int:
    """What the provider is likely to count for the prompt."""
    texts = [block.text for block in request.blocks]
    texts += [tool.text for tool in request.tools if not tool.is_deferred]
    media = sum(block.media_tokens for block in request.blocks)
    return tokens(sum(map(size, texts)), request.model) + media


def with_estimate(request: Request, response: Response) -> Response:
    """The response, with an estimate in its billing if it was streamed whole with no usage."""
    if not request.is_streamed or not response.blocks or response.error or any(response.tokens):
        return response
    output = tokens(sum(size(block.text) for block in response.blocks), request.model)
    estimate = Tokens(estimated_tokens(request), output)
    return response._replace(billing=(response.billing or Billing())._replace(estimate=estimate))
