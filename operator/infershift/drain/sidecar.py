"""The sidecar's port.

Each gateway keeps a connection open here for as long as it may have requests on this pod. The server's
preStop hook calls `GET /drain`, which answers once no such connection is left. A gateway that dies lets
go by itself, and calling the hook changes nothing, so the port needs no authentication.

`GET /ready` is the readiness probe of a server that has none. An open port is not enough: some servers
open it first, and answer 503 until the model is loaded. `GET /open` is the same for a server that need not
speak HTTP, so that silence counts as an answer.
"""

import socket
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from infershift.drain.direct import ModelServer, wait_for_callers

HOLD = b"HOLD\n"
DRAIN_PATH = "/drain"
READY_PATH = "/ready"
OPEN_PATH = "/open"
PROBE_SECONDS = 5
# Long enough for a gateway that has just seen the pod to connect.
_SETTLE_SECONDS = 1.0
# Long enough for nodes to stop sending new connections here.
_ENDPOINT_SECONDS = 5.0
# A gateway may let go of an idle pod before the hook is called.
_RECENTLY_SECONDS = 30.0


class _Handler(StreamRequestHandler):
    server: "DrainServer"
    timeout = 5

    def handle(self) -> None:
        with suppress(OSError):
            line = self.rfile.readline(256)
            if line == HOLD:
                self._hold()
                return
            while self.rfile.readline(1024).strip():
                pass
            if line.startswith(f"GET {DRAIN_PATH} ".encode()):
                self._drain()
                self._answer("200 OK")
            elif line.startswith((f"GET {READY_PATH} ".encode(), f"GET {OPEN_PATH} ".encode())):
                is_up = self._server_is_up(must_answer=READY_PATH.encode() in line)
                self._answer("200 OK" if is_up else "503 Service Unavailable")

    def _drain(self) -> None:
        held = self.server.was_just_held
        time.sleep(_SETTLE_SECONDS if held else _ENDPOINT_SECONDS)
        self.server.wait_until_released()
        wait_for_callers(
            self.server.model, self.connection.getsockname()[0], set(self.server.gateways), held=held
        )

    def _hold(self) -> None:
        self.connection.settimeout(None)
        detect_dead_peer(self.connection)
        self.server.gateways.append(self.client_address[0])
        self.server.count(+1)
        try:
            self.rfile.read(1)
        finally:
            self.server.count(-1)

    def _server_is_up(self, *, must_answer: bool) -> bool:
        # The pod's own address, which is where the gateway will call.
        address = (self.connection.getsockname()[0], self.server.model.port)
        try:
            with socket.create_connection(address, PROBE_SECONDS - 1 if must_answer else 2) as probe:
                # Once it has answered, a busy server is not asked again.
                if not self.server.model_loaded:
                    probe.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
                    status = []
                    with suppress(OSError):
                        status = probe.recv(4096).split()[1:2]
                    self.server.model_loaded = status != [b"503"] and (bool(status) or not must_answer)
        except OSError:
            self.server.model_loaded = False
        return self.server.model_loaded

    def _answer(self, status: str) -> None:
        self.wfile.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())


class DrainServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, model: ModelServer) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.model = model
        self.gateways: deque[str] = deque(maxlen=64)
        self._released_at = -_RECENTLY_SECONDS
        self.model_loaded = False
        self._holders = 0
        self._changed = threading.Condition()

    @property
    def was_just_held(self) -> bool:
        return self._holders > 0 or time.monotonic() - self._released_at < _RECENTLY_SECONDS

    def count(self, change: int) -> None:
        with self._changed:
            self._holders += change
            self._released_at = time.monotonic()
            self._changed.notify_all()

    def wait_until_released(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._holders == 0)


def detect_dead_peer(connection: socket.socket) -> None:
    """Ends the connection about 30 s after the other end's node is lost."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        for option, value in ((socket.TCP_KEEPIDLE, 10), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 4)):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)
