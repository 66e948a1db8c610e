"""The stand-in's answer to a request for embeddings, so that an agent with a search can go on."""

import base64
import json
import math
import random
import struct

from shelfscope.base.jsontext import Record, records_of, text_of

_MOST_DIMENSIONS = 16_384
_ASKS_FOR_VECTORS = ("/embeddings", ":embedContent", ":batchEmbedContents")


def asks_for_vectors(path: str) -> bool:
    return path.endswith(_ASKS_FOR_VECTORS)


def made_up_vectors(path: str, body: Record) -> Record:
    """A response in OpenAI's or Gemini's format, with one vector for each input."""
    if path.endswith(":embedContent"):
        return {"embedding": _gemini_embedding(path, body)}
    if path.endswith(":batchEmbedContents"):
        requests = records_of(body.get("requests"))
        return {"embeddings": [_gemini_embedding(path, each) for each in requests]}
    model, inputs = text_of(body.get("model")), body.get("input")
    # A list of numbers is the tokens of one input.
    if not isinstance(inputs, list) or all(isinstance(each, int) for each in inputs):
        inputs = [inputs]
    usual_size = 3072 if model.endswith("3-large") else 1536
    data = []
    for index, each in enumerate(inputs):
        vector = _vector(each, body.get("dimensions"), usual_size)
        embedding: str | list[float] = vector
        if body.get("encoding_format") == "base64":
            embedding = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    usage = {"prompt_tokens": 0, "total_tokens": 0}
    return {"object": "list", "model": model, "data": data, "usage": usage}


def _gemini_embedding(path: str, request: Record) -> Record:
    usual_size = 3072 if "gemini-embedding" in path else 768
    size = request.get("outputDimensionality") or request.get("output_dimensionality")
    return {"values": _vector(request.get("content"), size, usual_size)}


def _vector(content: object, asked_size: object, usual_size: int) -> list[float]:
    """A vector of length 1 that depends only on `content`, so that a search is repeatable."""
    size = usual_size
    if isinstance(asked_size, int) and 0 < asked_size <= _MOST_DIMENSIONS:
        size = asked_size
    generator = random.Random(json.dumps(content, sort_keys=True))
    values = [generator.uniform(-1, 1) for _ in range(size)]
    length = math.hypot(*values)
    return [round(value / length, 6) for value in values]
