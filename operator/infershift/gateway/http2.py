"""Speaks enough HTTP/2 to tell a gRPC client, in a form that it shows its user, where to go instead."""

import asyncio
from contextlib import suppress

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived
from h2.exceptions import ProtocolError

from infershift.gateway.refusals import protocol_not_carried

_UNIMPLEMENTED = "12"
_LIFETIME_SECONDS = 5.0


class Http2Refuser(asyncio.Protocol):
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._http2 = H2Connection(H2Configuration(client_side=False))
        self._http2.initiate_connection()
        asyncio.get_running_loop().call_later(_LIFETIME_SECONDS, transport.abort)

    def data_received(self, data: bytes) -> None:
        try:
            events = self._http2.receive_data(data)
        except ProtocolError:
            self._transport.abort()
            return
        for event in events:
            if isinstance(event, RequestReceived):
                # The client may have reset the stream already.
                with suppress(ProtocolError):
                    self._refuse(event)
        self._transport.write(self._http2.data_to_send())

    def pause_writing(self) -> None:
        self._transport.abort()

    def _refuse(self, request: RequestReceived) -> None:
        if dict(request.headers).get(b"content-type", b"").startswith(b"application/grpc"):
            status = [("grpc-status", _UNIMPLEMENTED), ("grpc-message", str(protocol_not_carried("gRPC")))]
            headers = [(":status", "200"), ("content-type", "application/grpc"), *status]
            self._http2.send_headers(request.stream_id, headers, end_stream=True)
        else:
            headers = [(":status", "501"), ("content-type", "application/json")]
            self._http2.send_headers(request.stream_id, headers)
            self._http2.send_data(request.stream_id, protocol_not_carried("HTTP/2").body, end_stream=True)
