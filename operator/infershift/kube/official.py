"""The API server as the operator reaches it, through the official client."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from infershift.kube.client import Kube, NoClusterError


@asynccontextmanager
async def connect() -> AsyncIterator[Kube]:
    """Uses the service account inside a pod, and the kubeconfig elsewhere."""
    # Each watch holds a connection, and a bounded pool would leave none for requests.
    configuration = Configuration(connection_pool_maxsize=0)
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=configuration)
        else:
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
        yield Kube(send)
