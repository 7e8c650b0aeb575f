"""Requests to the API server. The client's typed models are never loaded: they cost over 100 MB."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
import orjson

from infershift.kube.objects import Object

FIELD_MANAGER = "infershift"
_TIMEOUT = aiohttp.ClientTimeout(total=20)
# The server ends each watch after this long, so one that lasts longer is on a dead connection.
_WATCH_SECONDS = 60
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 15, sock_connect=5)


# Takes the method, path, query, headers, body and timeout.
Send = Callable[
    [str, str, dict[str, str], dict[str, str], object, aiohttp.ClientTimeout],
    Awaitable[aiohttp.ClientResponse],
]


class NoClusterError(Exception):
    pass


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


# Everything that a request can raise.
API_FAILURES = (ApiError, aiohttp.ClientError, TimeoutError)


class Kube:
    def __init__(self, send: Send) -> None:
        self._send = send

    async def get(self, path: str, **query: str) -> Object:
        return await self._request("GET", path, query)

    async def find(self, path: str) -> Object | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def create(self, path: str, body: Object) -> Object:
        return await self._request("POST", path, {}, body)

    async def apply(self, path: str, body: Object) -> Object:
        query = {"fieldManager": FIELD_MANAGER, "force": "true"}
        return await self._request("PATCH", path, query, body, "application/apply-patch+yaml")

    async def merge(self, path: str, body: Object) -> Object:
        query = {"fieldManager": FIELD_MANAGER}
        return await self._request("PATCH", path, query, body, "application/merge-patch+json")

    async def patch(self, path: str, operations: list[Object]) -> Object:
        query = {"fieldManager": FIELD_MANAGER}
        return await self._request("PATCH", path, query, operations, "application/json-patch+json")

    async def delete(self, path: str, uid: str) -> None:
        await self._request("DELETE", path, {}, {"preconditions": {"uid": uid}})

    async def watch(self, path: str, **query: str) -> AsyncIterator[Object]:
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        async with self._open("GET", path, query, None, "application/json", _WATCH_TIMEOUT) as response:
            async for line in response.content:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event

    async def _request(
        self,
        method: str,
        path: str,
        query: dict[str, str],
        body: object = None,
        content_type: str = "application/json",
    ) -> Object:
        async with self._open(method, path, query, body, content_type, _TIMEOUT) as response:
            return dict(orjson.loads(await response.read()))

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: dict[str, str],
        body: object,
        content_type: str,
        patience: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Content-Type": content_type, "Accept": "application/json"}
        async with await self._send(method, path, query, headers, body, patience) as response:
            if response.status >= 400:
                is_status = response.content_type == "application/json"
                message = (await response.json()).get("message") if is_status else None
                raise ApiError(response.status, message or f"HTTP {response.status}")
            yield response
