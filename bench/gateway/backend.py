"""A stand-in model server that costs far less than any proxy in front of it. Usage: PORT"""

import asyncio
import re
import sys
from typing import cast

import orjson
import uvloop

EVENTS = 20
PACED_EVENTS = 50
PACED_SECONDS = 0.02

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_HEAD = b"HTTP/1.1 200 OK\r\ndate: Thu, 01 Jan 2026 00:00:00 GMT\r\nserver: uvicorn\r\n"
_ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "standin"}
_USAGE = {"prompt_tokens": 40, "completion_tokens": EVENTS, "total_tokens": 40 + EVENTS}
_CHOICE = {"index": 0, "message": {"role": "assistant", "content": "word " * EVENTS}, "finish_reason": "stop"}
_ANSWER = orjson.dumps(_ENVELOPE | {"object": "chat.completion", "choices": [_CHOICE], "usage": _USAGE})
_PLAIN = _HEAD + b"content-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(_ANSWER) + _ANSWER
_STREAM = _HEAD + b"content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def _event(data: bytes) -> bytes:
    return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)


_TOKEN = _event(orjson.dumps(_ENVELOPE | {"choices": [{"index": 0, "delta": {"content": "word "}}]}))
_END = _event(b"[DONE]") + b"0\r\n\r\n"


class Backend(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._received = bytearray()

    def data_received(self, data: bytes) -> None:
        self._received += data
        head_end = self._received.find(b"\r\n\r\n")
        if head_end < 0:
            return
        length = _LENGTH.search(self._received, 0, head_end)
        if len(self._received) < head_end + 4 + (int(length[1]) if length else 0):
            return
        request, self._received = self._received, bytearray()
        if _asks(request, b"paced"):
            self._transport.write(_STREAM)
            self._pace(asyncio.get_running_loop().time(), PACED_EVENTS)
        elif _asks(request, b"streamed"):
            # A write for each event would make this server the limit. The paced case pays that cost.
            for part in (_STREAM + _TOKEN, _TOKEN * (EVENTS - 1), _END):
                self._transport.write(part)
        else:
            self._transport.write(_PLAIN)

    def _pace(self, due: float, left: int) -> None:
        if self._transport.is_closing():
            return
        self._transport.write(_TOKEN if left else _END)
        if left:
            asyncio.get_running_loop().call_at(due + PACED_SECONDS, self._pace, due + PACED_SECONDS, left - 1)


def _asks(request: bytearray, manner: bytes) -> bool:
    """Every proxy passes the credentials on, and reading those is cheaper than parsing the body."""
    return b"Bearer " + manner in request[:1024]


async def main(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Backend, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
