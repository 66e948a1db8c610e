"""Undoes the Content-Encoding of a body that is to be read. Traffic itself is never decoded."""

import sys
import zlib

import brotli

from shelfscope.runs.exchange import BODY_LIMIT

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TOO_LARGE = f"a body is over the limit of {BODY_LIMIT >> 20} MiB"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def decoded(body: bytes, encoding: str) -> bytes:
    """A body that was cut off gives its start. Raises ValueError with the cause."""
    most = BODY_LIMIT + 1
    try:
        match encoding.strip().lower():
            case "" | "identity":
                pass
            case "gzip" | "x-gzip" | "deflate":
                body = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, most)
            case "br":
                body = brotli.Decompressor().process(body, output_buffer_limit=most)
            case "zstd":
                body = zstd.ZstdDecompressor().decompress(body, most)
            case _:
                raise ValueError(f"a body has the unknown encoding {encoding!r}")
    except (zlib.error, brotli.error, zstd.ZstdError):
        raise ValueError(f"a body is not valid {encoding}") from None
    if len(body) > BODY_LIMIT:
        raise ValueError(TOO_LARGE)
    return body
