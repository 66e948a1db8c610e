"""Notes for the user about a tool's result: whether it fits its schema, and any saved files."""

import base64
import mimetypes
import os
from collections.abc import Iterator

from blake3 import blake3

from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import Record, record_of, records_of, text_of
from shelfscope.base.own_folders import in_cache
from shelfscope.catalog.schema.arguments import DO_NOT_FIT, check_fit
from shelfscope.sources.tools.definitions import ToolDoc


def result_notes(result: Record, doc: ToolDoc) -> Iterator[str]:
    """Yield the notes. Binary content is saved in the cache folder, named by its hash."""
    if doc.tool and doc.output_schema and result.get("isError") is not True:
        if result.get("structuredContent") is None:
            yield "The tool has an `outputSchema` but no `structuredContent`; clients reject that."
        else:
            try:
                check_fit(doc.name, doc.output_schema, result["structuredContent"])
                yield "Its structured result fits its `outputSchema`."
            except AxError as error:
                why = error.subject.removeprefix(DO_NOT_FIT)
                yield f"Its structured result does not fit its `outputSchema`: {why}"
    for block in records_of(result.get("content")):
        inner = record_of(block.get("resource")) or block
        if encoded := text_of(inner.get("data") or inner.get("blob")):
            yield _save(encoded, text_of(inner.get("mimeType")))


def _save(encoded: str, kind: str) -> str:
    is_media = kind.startswith(("image/", "audio/", "video/", "application/pdf"))
    folder = in_cache("results")
    try:
        data = base64.b64decode(encoded)
        file = os.path.join(
            folder,
            blake3(data).hexdigest(8) + ((is_media and mimetypes.guess_extension(kind)) or ".bin"),
        )
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(file, "wb") as out:
            out.write(data)
    except (ValueError, OSError) as error:
        return f"Its {kind or 'binary'} content could not be saved: {error}"
    return f"Its {kind or 'binary'} content is saved as {file}"
