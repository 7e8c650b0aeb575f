"""The API server as a gateway reaches it. Importing the official client would add 20 MB to each."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import orjson
from yarl import URL

from infershift.kube.client import Kube, NoClusterError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# A watch sends each object as one line.
_MAX_LINE_BYTES = 2**21


@asynccontextmanager
async def connect_gateway() -> AsyncIterator[Kube]:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        raise NoClusterError("a gateway runs only in a pod")
    server = URL.build(scheme="https", host=host, port=int(port))
    try:
        _token()
        trust = ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")
    except OSError as error:
        raise NoClusterError(f"cannot read the service account in {SERVICE_ACCOUNT}: {error}") from None

    async def send(
        method: str,
        path: str,
        query: dict[str, str],
        headers: dict[str, str],
        body: object,
        patience: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        return await session.request(
            method,
            server.with_path(path).with_query(query),
            headers=headers | {"Authorization": f"Bearer {_token()}"},
            data=None if body is None else orjson.dumps(body),
            timeout=patience,
        )

    # No limit, since each watch holds a connection.
    connector = aiohttp.TCPConnector(ssl=trust, limit=0)
    async with aiohttp.ClientSession(connector=connector, read_bufsize=_MAX_LINE_BYTES) as session:
        yield Kube(send)


def _token() -> str:
    """Read each time, since the kubelet replaces it. It is in memory, so this does not block."""
    return (SERVICE_ACCOUNT / "token").read_text().strip()
