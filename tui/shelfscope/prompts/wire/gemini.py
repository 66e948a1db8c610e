"""Gemini's generateContent API. The functions are those of `WireFormat`.

A signed-in Gemini CLI uses Code Assist, which wraps the same bodies in `request` and `response`.
"""

import re
from collections.abc import Iterator, Sequence

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.prompts.dialects import in_dialect
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire.content import ContentReader, read_message
from shelfscope.prompts.wire.usage import gemini_usage
from shelfscope.prompts.wire.values import groups, is_url, loaded, new_id, picked, present

_OUTPUT_SETTINGS = ("responseMimeType", "responseSchema", "responseJsonSchema")


def matches_path(path: str) -> bool:
    return path.endswith((":generateContent", ":streamGenerateContent"))


def matches_body(body: Record) -> bool:
    return "contents" in body or "contents" in record_of(body.get("request"))


def parse_request(body: Record, path: str, reader: ContentReader) -> Request:
    inner = record_of(body.get("request")) or body
    system_key = "system_instruction" if "system_instruction" in inner else "systemInstruction"
    request = reader.read(inner, system_key, "contents", "" if inner is body else "/request")
    config = record_of(inner.get("generationConfig"))
    in_path = re.search("/models/([^:/]+):", path)
    return request._replace(
        model=in_path[1] if in_path else text_of(body.get("model")) or None,
        settings=picked(inner, "toolConfig", "cachedContent")
        | present(generationConfig=picked(config, "thinkingConfig", *_OUTPUT_SETTINGS)),
        is_streamed=path.endswith(":streamGenerateContent"),
        max_tokens=amount(config.get("maxOutputTokens")) or None,
    )


def encode_request(request: Request) -> tuple[str, Record]:
    called = {b.call_id: b.tool for b in request.blocks if b.kind is BlockKind.TOOL_CALL}
    system: list[Record] = []
    contents: list[Record] = []
    for role, blocks in groups(request.blocks):
        parts = [_result(blocks, called)] if role == "tool" else list(map(_part, blocks))
        speaker = "model" if role == "assistant" else "user"
        if role == "system":
            system += parts
        elif contents and contents[-1]["role"] == speaker:
            contents[-1]["parts"] += parts
        else:
            contents.append({"role": speaker, "parts": parts})
    functions = [in_dialect(tool, "gemini") for tool in request.tools if tool.input_schema]
    config = record_of(request.settings.get("generationConfig"))
    method = "streamGenerateContent?alt=sse" if request.is_streamed else "generateContent"
    return f"/v1beta/models/{request.model}:{method}", {
        "contents": contents,
        **request.settings,
        **present(
            systemInstruction=present(parts=system),
            tools=functions and [{"functionDeclarations": functions}],
            generationConfig=config | present(maxOutputTokens=request.max_tokens),
        ),
    }


def _part(block: Block) -> Record:
    signature = present(thoughtSignature=block.data)
    match block.kind:
        case BlockKind.TOOL_CALL:
            call = {"name": block.tool, "args": record_of(loaded(block.arguments))}
            return {"functionCall": call | present(id=block.call_id), **signature}
        case BlockKind.REASONING:
            return {"text": block.text, "thought": True, **signature}
        case BlockKind.IMAGE if is_url(block.data):
            return {"fileData": {"fileUri": block.data, **present(mimeType=block.media_type)}}
        case BlockKind.IMAGE:
            return {"inlineData": {"mimeType": block.media_type, "data": block.data}}
    return {"text": block.text}


def _result(blocks: Sequence[Block], called: dict[str, str]) -> Record:
    """Gemini wants an object, and the name of the tool that was called."""
    first = blocks[0]
    text = "".join(block.text for block in blocks if block.kind is not BlockKind.IMAGE)
    images = [_part(block) for block in blocks if block.kind is BlockKind.IMAGE]
    response = record_of(loaded(text)) or {"error" if first.is_error else "output": text}
    result = {"name": first.tool or called.get(first.call_id), "response": response}
    return {"functionResponse": result | present(id=first.call_id, parts=images)}


def _first_candidate(body: Record) -> Record:
    return next((c for c in records_of(body.get("candidates")) if not c.get("index")), {})


def decode_response(body: Record) -> Response:
    body = record_of(body.get("response")) or body
    candidate = _first_candidate(body)
    parts = dig(candidate, "content", "parts")
    tokens, billing = gemini_usage(record_of(body.get("usageMetadata")))
    return Response(
        tuple(read_message(parts, "assistant", "/candidates/0/content/parts")),
        tokens,
        text_of(body.get("modelVersion")),
        text_of(body.get("responseId")),
        text_of(candidate.get("finishReason") or dig(body, "promptFeedback", "blockReason")),
        billing=billing,
    )


def encode_response(response: Response) -> Record:
    content = {"role": "model", "parts": list(map(_part, response.blocks))}
    reason, tokens = response.stop_reason or "STOP", response.tokens
    return {
        "candidates": [{"index": 0, "content": content, "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": tokens.sent,
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.output,
            "totalTokenCount": tokens.sent + tokens.output,
        },
        "modelVersion": response.model,
        "responseId": response.id or new_id("resp"),
    }


def encode_error(error: ProviderError) -> Record:
    return {"error": {"code": error.status, "message": error.message, "status": error.code}}


def join_stream(events: Sequence[Record]) -> Record:
    body: Record = {}
    candidate: Record = {}
    parts: list[Record] = []
    for event in events:
        chunk = record_of(event.get("response")) or event
        # A late chunk's usage may hold no counts.
        usage = record_of(body.get("usageMetadata")) | record_of(chunk.get("usageMetadata"))
        body |= chunk | present(usageMetadata=usage)
        candidate |= _first_candidate(chunk)
        for part in records_of(dig(_first_candidate(chunk), "content", "parts")):
            last = parts[-1] if parts else {}
            if "text" in last and "text" in part and last.get("thought") == part.get("thought"):
                last |= part | {"text": text_of(last["text"]) + text_of(part["text"])}
            elif part != {"text": ""}:
                parts.append(dict(part))
    return body | {"candidates": [candidate | {"content": {"parts": parts}}]}


def split_stream(body: Record) -> Iterator[Record]:
    yield body
