"""The answers that the gateway gives itself, in the OpenAI error shape."""

from aiohttp import web
from orjson import dumps


class RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self._param = param

    @property
    def body(self) -> bytes:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return dumps({"error": {"message": str(self), "type": kind, "param": self._param, "code": self.code}})

    def response(self) -> web.Response:
        return web.Response(
            status=self.status,
            body=self.body,
            content_type="application/json",
            headers={"Retry-After": "1"} if self.status == 503 else None,
        )


def protocol_not_carried(protocol: str) -> RefusalError:
    message = (
        f"The gateway carries HTTP/1 requests and streamed answers, and not {protocol}. "
        "For that, set `routing: Direct` on the InferenceWorkload."
    )
    return RefusalError(501, "protocol_not_carried", message)
