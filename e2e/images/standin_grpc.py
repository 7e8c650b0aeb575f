"""The stand-in's one gRPC method. It takes the chat request's JSON as bytes, and returns the pod's name."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc

from e2e.images.standin_engine import DEFAULT_MAX_TOKENS, Engine, GenerationError

_SERVICE, _CALL = "standin.Model", "Complete"
METHOD = f"/{_SERVICE}/{_CALL}"


@asynccontextmanager
async def serving(engine: Engine, address: str, draining: asyncio.Event, grace: float) -> AsyncIterator[None]:
    async def complete(request: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        body = json.loads(request or "{}")
        try:
            async for _ in engine.generate(body.get("max_tokens", DEFAULT_MAX_TOKENS), body.get("fail")):
                pass
        except GenerationError as error:
            await context.abort(grpc.StatusCode.INTERNAL, str(error))
        return socket.gethostname().encode()

    async def stop_when_draining() -> None:
        await draining.wait()
        # This sends GOAWAY, so callers connect again while their open calls finish.
        await server.stop(grace)

    call: grpc.RpcMethodHandler[bytes, bytes] = grpc.unary_unary_rpc_method_handler(complete)
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(_SERVICE, {_CALL: call})])
    server.add_insecure_port(address)
    await server.start()
    stopped = asyncio.create_task(stop_when_draining())
    try:
        yield
    finally:
        draining.set()
        await stopped
