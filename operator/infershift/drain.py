"""The drain sidecar of a model pod: `python -m infershift.drain SERVER_PORT`.

Each gateway keeps a connection open here for as long as it may have requests on this pod. The server's
preStop hook calls `GET /drain`, which answers once no such connection is left. A gateway that dies lets
go by itself, and calling the hook changes nothing, so the port needs no authentication.

`GET /ready` is the readiness probe of a server that has none. An open port is not enough: some servers
open it first, and answer 503 until the model is loaded.

It runs beside every replica, so it imports next to nothing.
"""

import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from infershift.names import DRAIN_PORT

HOLD = b"HOLD\n"
DRAIN_PATH = "/drain"
READY_PATH = "/ready"
PROBE_SECONDS = 5
# Long enough for a gateway that has just seen the pod to connect.
_SETTLE_SECONDS = 1.0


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
                time.sleep(_SETTLE_SECONDS)
                self.server.wait_until_released()
                self._answer("200 OK")
            elif line.startswith(f"GET {READY_PATH} ".encode()):
                self._answer("200 OK" if self._server_is_up() else "503 Service Unavailable")

    def _hold(self) -> None:
        self.connection.settimeout(None)
        detect_dead_peer(self.connection)
        self.server.count(+1)
        try:
            self.rfile.read(1)
        finally:
            self.server.count(-1)

    def _server_is_up(self) -> bool:
        # The pod's own address, which is where the gateway will call.
        address = (self.connection.getsockname()[0], self.server.model_port)
        try:
            with socket.create_connection(address, PROBE_SECONDS - 1) as probe:
                # Once it has answered, a busy server is not asked again.
                if not self.server.model_loaded:
                    probe.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
                    status = probe.recv(4096).split()[1:2]
                    self.server.model_loaded = status not in ([], [b"503"])
        except OSError:
            self.server.model_loaded = False
        return self.server.model_loaded

    def _answer(self, status: str) -> None:
        self.wfile.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())


class DrainServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, server_port: int) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.model_port = server_port
        self.model_loaded = False
        self._holders = 0
        self._changed = threading.Condition()

    def count(self, change: int) -> None:
        with self._changed:
            self._holders += change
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


if __name__ == "__main__":
    # As process 1 it would otherwise ignore the signal, and keep the pod for its whole grace period.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    listener = socket.create_server(("", DRAIN_PORT), family=family, dualstack_ipv6=both)
    DrainServer(listener, int(sys.argv[1])).serve_forever(60)
