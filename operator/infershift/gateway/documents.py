"""Reads a request body as JSON, within bounds on the memory that this takes."""

import json
import zlib
from typing import Any

import orjson

from infershift.gateway.refusals import RefusalError

Document = dict[str, Any]

MAX_DEPTH = 500
# Parsed, a value can take thirty times the bytes that it was written in.
_MAX_VALUES = 2_000_000
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def decompressed(body: bytes, encoding: str, max_size: int) -> bytes:
    if encoding not in ("gzip", "x-gzip", "deflate"):
        message = "This workload checks requests against a budget, and can read only gzip and deflate bodies."
        raise RefusalError(415, "encoding_not_supported", message)
    try:
        text = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, max_size + 1)
    except zlib.error:
        raise RefusalError(400, "invalid_json", f"The request body is not valid {encoding}.") from None
    if len(text) > max_size:
        raise RefusalError(413, "body_too_large", f"Decompressed, the body is over {max_size / 2**20:g} MiB.")
    return text


def parse(text: bytes) -> Document:
    if len(text) > _MAX_VALUES and sum(map(text.count, (b",", b"[", b"{"))) > _MAX_VALUES:
        message = f"The request body has over {_MAX_VALUES:,} commas and opening brackets."
        raise RefusalError(413, "json_too_large", message)
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        document = _parse_exactly(text)
    if not isinstance(document, dict):
        raise RefusalError(400, "invalid_json", "The request body must be a JSON object.")
    return document


def with_field(text: bytes, name: str, value: int) -> bytes:
    """Adds a field that an object with other fields lacks. Every other byte stays as it was sent."""
    return b'%s,"%s":%d}' % (memoryview(text)[: text.rindex(b"}")], name.encode(), value)


def with_changes(text: bytes, changes: Document) -> bytes:
    document = _parse_exactly(text) | changes
    try:
        written = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise too_deep() from None
    # Half a surrogate pair goes back to being the escape that it was.
    return written.encode(errors="backslashreplace")


def too_deep() -> RefusalError:
    return RefusalError(400, "json_too_deep", f"The request body is nested over {MAX_DEPTH} levels deep.")


def _parse_exactly(text: bytes) -> Any:
    """Slower than orjson, which rounds huge integers and refuses the cut-off emoji that servers accept."""
    try:
        return json.loads(text.decode("utf-8-sig"))
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        where = f" at character {error.pos}" if isinstance(error, json.JSONDecodeError) else ""
        raise RefusalError(400, "invalid_json", f"The request body is not valid JSON{where}.") from None
