"""Images and files in a prompt. A model is not billed for their base64 as if it were text."""

import base64
import io
import re

from shelfscope.base.jsontext import Record, record_of, text_of
from shelfscope.prompts.request import Block, BlockKind
from shelfscope.prompts.wire.values import first_text, is_url

# Anthropic's rule: a token for each 750 pixels, after scaling a large image down. The other
# providers charge by tiles, which comes to the same order of size.
_PIXELS_PER_TOKEN = 750
_MAX_TOKENS = 1600
# For an image whose size we cannot read, and for any other file.
_DEFAULT_TOKENS = 1000
# In a JPEG, the size can come after a thumbnail and a colour profile.
_HEADER_CHARACTERS = 400_000

_GEMINI_KEYS = ("inlineData", "inline_data", "fileData", "file_data")
_WRAPPER_KEYS = ("source", "image_url", "file", "input_audio", *_GEMINI_KEYS)
_DATA_KEYS = ("data", "url", "image_url", "file_data", "fileUri", "file_uri", "uri", "file_id")
_FILE_TYPES = ("document", "file", "input_file", "input_audio", "audio", "blob", "binary", "uri")


def read_media(part: Record, base: Block) -> Block | None:
    """`base` filled in as an image or a file, or None if `part` is neither."""
    kind = text_of(part.get("type"))
    is_image = "image" in kind or kind == "computer_screenshot" or part.get("modality") == "image"
    if not (is_image or kind in _FILE_TYPES or any(key in part for key in _GEMINI_KEYS)):
        return None
    source = next(filter(None, (record_of(part.get(key)) for key in _WRAPPER_KEYS)), part)
    data = first_text(source, *_DATA_KEYS, "content", "image", "result", "base64")
    media_type = first_text(source, "media_type", "mediaType", "mimeType", "mime_type")
    if header := re.match(r"data:([^;,]*)[^,]*;base64,", data[:200]):
        media_type, data = header[1], data[header.end() :]
    is_binary = is_image or media_type or kind == "input_audio"
    if not (data and is_binary) or source.get("type") == "text":
        return None
    is_image = is_image or media_type.startswith("image/")
    width, height = _dimensions(data) if is_image and not is_url(data) else (0, 0)
    label, tokens = media_type or ("image" if is_image else "file"), _DEFAULT_TOKENS
    if width > 0 and height > 0:
        label += f", {width}x{height}"
        tokens = min(width * height // _PIXELS_PER_TOKEN + 1, _MAX_TOKENS)
    return base._replace(
        text=f"[{label}, about {tokens:,} tokens]",
        kind=BlockKind.IMAGE if is_image else BlockKind.UNKNOWN,
        data=data,
        media_type=media_type,
        media_tokens=tokens,
    )


def _dimensions(data: str) -> tuple[int, int]:
    import imagesize

    try:
        width, height = imagesize.get(io.BytesIO(base64.b64decode(data[:_HEADER_CHARACTERS])))
        return int(width), int(height)
    except Exception:  # A damaged image can raise almost anything in the library.
        return 0, 0
