"""Counts the events of a streamed answer without parsing them. An event stands for a token."""

import re

_SERVER_SENT_EVENTS = "text/event-stream"
STREAM_TYPES = frozenset({_SERVER_SENT_EVENTS, "application/x-ndjson", "application/jsonl"})

_DONE = b"data: [DONE]"
# The closing, usage and end events of an OpenAI stream carry no token.
_NO_TOKEN = re.compile(rb'"delta": ?\{\}|"choices": ?\[\]|data: \[DONE\]')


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
        self.count += text.count(self._marker) - len(_NO_TOKEN.findall(chunk))
        self.done = chunk.rstrip().endswith(_DONE)
