"""The API server as a pod reaches it. Importing the official client would add 20 MB to every gateway."""

import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import orjson
from yarl import URL

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# A watch sends each object as one line.
_MAX_LINE_BYTES = 2**21

# Takes the method, path, query, headers, body and timeout.
Send = Callable[
    [str, str, dict[str, str], dict[str, str], object, aiohttp.ClientTimeout],
    Awaitable[aiohttp.ClientResponse],
]


class NoClusterError(Exception):
    pass


@asynccontextmanager
async def as_service_account() -> AsyncIterator[Send]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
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
        yield send


def _token() -> str:
    """Read each time, since the kubelet replaces it. It is in memory, so this does not block."""
    return (SERVICE_ACCOUNT / "token").read_text().strip()
