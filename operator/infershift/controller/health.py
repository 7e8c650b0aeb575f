"""The operator's probes and metrics. They share its event loop, so they also fail if that is blocked."""

import asyncio

from aiohttp import web

from infershift.controller.context import Context
from infershift.controller.fleet import Fleet
from infershift.web import app_runner, metrics_route


def health_runner(context: Context, fleet: Fleet, started: asyncio.Event) -> web.AppRunner:
    async def alive(_: web.Request) -> web.Response:
        stuck = fleet.stuck()
        return (
            web.Response(status=500, text=f"stuck: {', '.join(stuck[:10])}\n")
            if stuck
            else web.Response(text="ok\n")
        )

    async def ready(request: web.Request) -> web.Response:
        if not started.is_set() or not context.cache.healthy:
            return web.Response(status=503, text="not watching the cluster; see the log\n")
        return await alive(request)

    return app_runner(
        web.get("/healthz", alive), web.get("/readyz", ready), metrics_route(context.metrics.registry)
    )
