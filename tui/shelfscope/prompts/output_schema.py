"""The schema that a request asks the model's answer to fit, in any provider's format."""

from typing import NamedTuple

from shelfscope.base.jsontext import Record, compact, dig, pointer, record_of, text_of
from shelfscope.prompts.request import Request

# Where a body holds a format, which has the schema inside it.
_FORMATS = (
    ("response_format",),
    ("text", "format"),
    ("output_config", "format"),
    ("output_format",),
)
# Where Gemini's `generationConfig` holds the schema itself.
_GEMINI_KEYS = ("responseJsonSchema", "responseSchema")


class OutputSchema(NamedTuple):
    """An output schema. `text` is the compact JSON of what the body holds at `pointer`."""

    name: str
    text: str
    schema: Record
    pointer: str


def output_schema(request: Request) -> OutputSchema | None:
    """The request's output schema, or None if it has none."""
    settings = dict(request.settings)
    for path in _FORMATS:
        held = record_of(dig(settings, *path))
        about = record_of(held.get("json_schema")) or held
        if isinstance(schema := about.get("schema"), dict):
            name = text_of(about.get("name")) or text_of(schema.get("title"))
            return OutputSchema(name or "output", compact(held), schema, pointer(*path))
    for key in _GEMINI_KEYS:
        if schema := record_of(dig(settings, "generationConfig", key)):
            # Gemini CLI may wrap the whole body in `request`.
            is_wrapped = any(block.pointer.startswith("/request/") for block in request.blocks)
            at = ("/request" if is_wrapped else "") + pointer("generationConfig", key)
            name = text_of(schema.get("title")) or "output"
            return OutputSchema(name, compact(schema), schema, at)
    return None


def wants_json(request: Request) -> bool:
    """Whether the request asks for JSON of any shape."""
    settings = dict(request.settings)
    if dig(settings, "generationConfig", "responseMimeType") == "application/json":
        return True
    return any(dig(settings, *path, "type") == "json_object" for path in _FORMATS)
