"""Counts an answer's tokens without parsing it: by its `usage`, or one for each event of a stream."""

import re

_SERVER_SENT_EVENTS = "text/event-stream"
STREAM_TYPES = frozenset({_SERVER_SENT_EVENTS, "application/x-ndjson", "application/jsonl"})

_DONE = b"data: [DONE]"
# The closing and usage events of an OpenAI stream carry no token.
_NO_TOKEN = re.compile(rb'"delta": ?\{\}|"choices": ?\[\]')

USAGE_MARK = b'_tokens"'
_TOKENS_IN = re.compile(rb'"(?:prompt|input)_tokens": ?(\d{1,9})')
_TOKENS_OUT = re.compile(rb'"(?:completion|output)_tokens": ?(\d{1,9})')


class TokenCounter:
    __slots__ = ("_marker", "_tail", "count", "done")

    def __init__(self, content_type: str) -> None:
        self.count = 0
        # OpenAI clients hang up at the end marker, without waiting for the end of the response.
        self.done = False
        self._marker = b"\ndata:" if content_type == _SERVER_SENT_EVENTS else b"\n"
        self._tail = self._marker[:1] if content_type == _SERVER_SENT_EVENTS else b""

    def feed(self, chunk: bytes) -> None:
        # The tail is too short to hold a marker, and completes one that a chunk boundary split.
        text = self._tail + chunk
        self._tail = text[len(text) - min(len(text), len(self._marker) - 1) :]
        self.done = chunk.rstrip().endswith(_DONE)
        self.count += text.count(self._marker) - self.done
        if b"{}" in chunk or b"[]" in chunk:
            self.count -= len(_NO_TOKEN.findall(chunk))


def reported_tokens(answer: bytes) -> tuple[int | None, int | None]:
    """The input and output tokens in the last `usage` of an answer. In its text, those quotes are escaped."""
    start = answer.rfind(b'"usage"')
    if start < 0:
        return None, None
    tokens_in, tokens_out = _TOKENS_IN.search(answer, start), _TOKENS_OUT.search(answer, start)
    return int(tokens_in[1]) if tokens_in else None, int(tokens_out[1]) if tokens_out else None
