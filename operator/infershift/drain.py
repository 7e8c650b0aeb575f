"""The drain sidecar of a model pod: `python -m infershift.drain`.

Each gateway keeps a connection open here for as long as it may have requests on this pod. The server's
preStop hook calls `GET /drain`, which answers once no such connection is left. A gateway that dies lets
go by itself, and calling the hook changes nothing, so the port needs no authentication.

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
            elif line.startswith(f"GET {DRAIN_PATH} ".encode()):
                self._drain()

    def _hold(self) -> None:
        self.connection.settimeout(None)
        detect_dead_peer(self.connection)
        self.server.count(+1)
        try:
            self.rfile.read(1)
        finally:
            self.server.count(-1)

    def _drain(self) -> None:
        while self.rfile.readline(1024).strip():
            pass
        time.sleep(_SETTLE_SECONDS)
        self.server.wait_until_released()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


class DrainServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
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
    DrainServer(socket.create_server(("", DRAIN_PORT), family=family, dualstack_ipv6=both)).serve_forever(60)
