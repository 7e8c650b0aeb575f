"""The API server as a kubeconfig describes it, through the official client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from infershift.kube.in_cluster import NoClusterError, Send


@asynccontextmanager
async def as_current_context() -> AsyncIterator[Send]:
    # Each watch holds a connection, and a bounded pool would leave none for requests.
    configuration = Configuration(connection_pool_maxsize=0)
    try:
        await config.load_kube_config(client_configuration=configuration)
    except config.ConfigException as error:
        raise NoClusterError(f"set KUBECONFIG ({error})") from None

    async def send(
        method: str,
        path: str,
        query: dict[str, str],
        headers: dict[str, str],
        body: object,
        patience: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        _, url, headers, _, _ = await client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params=headers,
            auth_settings=["BearerToken"],
        )
        answer = await client.call_api(method, url, headers, body, _request_timeout=patience)
        response: aiohttp.ClientResponse = answer.response
        return response

    client: Any = ApiClient(configuration)
    async with client:
        yield send
