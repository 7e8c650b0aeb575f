"""Reads a request body as JSON, within bounds on the memory that this takes."""

import codecs
import re
import zlib
from itertools import islice
from typing import Any

import orjson

from infershift.gateway.refusals import RefusalError

Document = dict[str, Any]

MAX_DEPTH = 500
# Parsed, a value can take thirty times the bytes that it was written in.
_MAX_VALUES = 2_000_000
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_HALF_EMOJI = re.compile(rb"\\u[dD][89a-fA-F]")
_MAX_NAMESAKES = 4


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
        document = _parse_leniently(text)
    if not isinstance(document, dict):
        raise RefusalError(400, "invalid_json", "The request body must be a JSON object.")
    return document


def with_field(text: bytes, name: str, value: int) -> bytes:
    """Adds a field that an object with other fields lacks. Every other byte stays as it was sent."""
    return b'%s,"%s":%d}' % (memoryview(text)[: text.rindex(b"}")], name.encode(), value)


def with_value(text: bytes, name: str, value: int) -> bytes:
    """Replaces a top-level field's number or null. Every other byte stays as it was sent."""
    # A nested field may have the same name, so each is tried until the change shows at the top.
    for found in islice(re.finditer(rb'"%s"\s*:\s*([-+.\w]+)' % name.encode(), text), _MAX_NAMESAKES):
        whole = memoryview(text)
        changed = b"%s%d%s" % (whole[: found.start(1)], value, whole[found.end(1) :])
        if parse(changed).get(name) == value:
            return changed
    message = f"{name} must be at most {value} (admission.maxOutputTokens), and cannot be lowered as written."
    raise RefusalError(400, "max_tokens_exceeded", message, name)


def too_deep() -> RefusalError:
    return RefusalError(400, "json_too_deep", f"The request body is nested over {MAX_DEPTH} levels deep.")


def _parse_leniently(text: bytes) -> Any:
    """Servers accept a byte order mark, and an emoji that was cut in half. The stand-in is only counted."""
    try:
        return orjson.loads(_HALF_EMOJI.sub(rb"\\u4e", text.removeprefix(codecs.BOM_UTF8)))
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise too_deep() from None
        message = f"The request body is not valid JSON at character {error.pos}."
        raise RefusalError(400, "invalid_json", message) from None
