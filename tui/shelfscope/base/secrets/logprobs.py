"""Removes the lists in which a provider repeats an answer token by token.

No search of one string can find a secret there, and the tokens' bytes and alternatives would give
it away even if each token were hidden.
"""

import json

from shelfscope.base.secrets.values import compiled

_TOKEN_LISTS = r'(?<!\\)"(?:logprobs|logprobsResult|token_ids)"\s*+:\s*+(?=[\[{])'


def without_logprobs(text: str) -> str:
    """JSON text with every list of tokens emptied. All else stays byte for byte."""
    pieces, position = [], 0
    while found := compiled(_TOKEN_LISTS).search(text, position):
        value, end = json.JSONDecoder().raw_decode(text, found.end())
        emptied: object = []
        if isinstance(value, dict):
            emptied = {key: [] if isinstance(item, list) else item for key, item in value.items()}
        pieces += [text[position : found.end()], json.dumps(emptied)]
        position = end
    return "".join([*pieces, text[position:]])
