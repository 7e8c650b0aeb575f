"""The least that aiohttp needs to pass a request on and stream its answer back. Usage: PORT BACKEND_PORT"""

import asyncio
import sys

import aiohttp
import uvloop
from aiohttp import web


async def main(port: int, backend_port: int) -> None:
    async def relay(request: web.BaseRequest) -> web.StreamResponse:
        url = f"http://127.0.0.1:{backend_port}{request.raw_path}"
        body = await request.read()
        async with session.request(request.method, url, headers=request.headers, data=body) as upstream:
            if upstream.content_length is not None:
                return web.Response(
                    status=upstream.status, headers=upstream.headers, body=await upstream.read()
                )
            response = web.StreamResponse(status=upstream.status, headers=upstream.headers)
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
            return response

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    ) as session:
        runner = web.ServerRunner(web.Server(relay, access_log=None, handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), int(sys.argv[2])))
