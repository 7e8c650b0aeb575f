"""The gateway with admission, metrics and request records on. Usage: PORT BACKEND_PORT

It is handed its pod and routes as a watch would hand them, so it needs no API server.
"""

import asyncio
import socket
import sys
from contextlib import closing

import uvloop

import infershift.cli.main  # noqa: F401 - a real gateway has it in memory
from infershift import names
from infershift.gateway.server import serving
from infershift.logs import configure_logging
from infershift.routing.table import Limits, Route, RoutingTable

_TABLE = RoutingTable(
    revision=1,
    routes=(Route(names.CPU, concurrency=1000, share=1.0),),
    limits=Limits(latency=10, first_token=5, per_token=1),
    max_input_tokens=32_000,
    max_output_tokens=320,
    max_items=8,
)


def _free_port() -> int:
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return int(listener.getsockname()[1])


async def main(port: int, backend_port: int) -> None:
    names.GATEWAY_PORT, names.GATEWAY_PEER_PORT, names.GATEWAY_ADMIN_PORT = port, _free_port(), _free_port()
    names.DRAIN_PORT = _free_port()
    pod = {
        "metadata": {
            "name": "server",
            "uid": "server",
            "labels": {names.COMPONENT_LABEL: names.CPU},
            "annotations": {names.PORT_ANNOTATION: str(backend_port)},
        },
        "status": {"podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]},
    }
    async with serving("gateway", "127.0.0.1") as (gateway, _):
        gateway.on_workload({"metadata": {}, "status": {"routing": _TABLE.to_json()}}, True)
        gateway.on_pod(pod, True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    configure_logging("info")
    uvloop.run(main(int(sys.argv[1]), int(sys.argv[2])))
