"""The answers that the gateway gives itself, in the OpenAI error shape."""

from aiohttp import web
from orjson import dumps


class RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def response(self) -> web.Response:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return web.Response(
            status=self.status,
            body=dumps({"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}),
            content_type="application/json",
            headers={"Retry-After": "1"} if self.status == 503 else None,
        )
