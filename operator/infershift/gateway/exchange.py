"""One request on its way through the gateway: what its caller asked for, and how far it has got."""

import itertools
import re
import secrets

from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy, istr

from infershift.gateway.queue import Waiter
from infershift.gateway.refusals import RefusalError, protocol_not_carried
from infershift.gateway.tokens import TokenCounter
from infershift.routing.dispatcher import Ticket
from infershift.routing.ledger import Ending

LANE_HEADER = istr("X-Infershift-Lane")
PREFER_HEADER = istr("X-Infershift-Prefer")
ROUTE_HEADER = istr("X-Infershift-Route")
ID_HEADER = istr("X-Infershift-Request-Id")
TARGET_HEADER = istr("X-Infershift-Target")
CAP_HEADER = istr("X-Infershift-Max-Output-Tokens")

_HOP_BY_HOP = tuple(
    map(
        istr,
        ("Connection", "Keep-Alive", "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"),
    )
)
_CALLERS_ID_HEADER = istr("X-Request-Id")
_ROUTE_NAME = re.compile(r"[\w.:/-]{1,64}", re.ASCII)
_ID = re.compile(r"[!-~]{1,128}")
_ID_PREFIX = secrets.token_hex(6)
_numbers = itertools.count()


def end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    kept = headers.copy()
    for listed in headers.getall(_HOP_BY_HOP[0], ()):
        for name in listed.split(","):
            kept.popall(name.strip(), None)
    for name in _HOP_BY_HOP:
        if name in kept:
            del kept[name]
    return kept


class Exchange:
    __slots__ = (
        "acknowledged",
        "body",
        "broke_off",
        "counter",
        "ending",
        "error",
        "forwarded",
        "headers",
        "id",
        "input_estimate",
        "output_cap",
        "request",
        "response",
        "route",
        "status",
        "taken_in",
        "ticket",
        "timings",
        "usage",
    )

    def __init__(self, request: web.BaseRequest, arrived: float) -> None:
        self.request = request
        self.headers = end_to_end(request.headers)
        self.headers.popall("Expect", None)
        self.body = b""
        self.ticket: Ticket[Waiter] = Ticket(None, arrived)
        given = self.headers.get(_CALLERS_ID_HEADER)
        self.id = given if given and _ID.fullmatch(given) else f"{_ID_PREFIX}-{next(_numbers):x}"
        self.route = ""
        # When it had been read and admitted.
        self.acknowledged: float | None = None
        # This gateway has its body. One that was forwarded was acknowledged before that.
        self.taken_in = False
        self.input_estimate: int | None = None
        self.output_cap: int | None = None
        # It went to another gateway, which records it.
        self.forwarded = False
        self.ending = Ending.CALLER_LEFT
        # The other end never finished its answer.
        self.broke_off = False
        self.status: int | None = None
        # The code of the gateway's own refusal, if it gave one.
        self.error: str | None = None
        self.timings: dict[str, float] | None = None
        self.counter: TokenCounter | None = None
        # The part of the answer that may hold the server's own token counts.
        self.usage = b""
        # Once its headers have gone out.
        self.response: web.StreamResponse | None = None

    @property
    def tokens(self) -> int:
        # A compressed stream shows no events, but it is a stream all the same.
        return max(1, self.counter.count) if self.counter else 0

    def read_wishes(self, *, honors_gpu_header: bool) -> None:
        headers = self.headers
        if not self.request.raw_path.startswith("/"):
            raise protocol_not_carried("requests meant for a forward proxy")
        if "Upgrade" in self.request.headers and self.request.headers["Upgrade"].lower() == "websocket":
            raise protocol_not_carried("WebSocket")
        if route := headers.get(ROUTE_HEADER):
            if not _ROUTE_NAME.fullmatch(route):
                raise _bad_header(ROUTE_HEADER, "up to 64 letters, digits and characters of _.:/-")
            self.route = route
        if lane := headers.get(LANE_HEADER):
            if lane.lower() not in ("patient", "urgent"):
                raise _bad_header(LANE_HEADER, "patient or urgent")
            self.ticket.patient = lane.lower() == "patient"
        if tier := headers.get(PREFER_HEADER):
            if tier.lower() != "gpu":
                raise _bad_header(PREFER_HEADER, "gpu")
            self.ticket.prefers_gpu |= honors_gpu_header

    def refuse(self, refusal: RefusalError) -> web.Response:
        self.status, self.error = refusal.status, refusal.code
        response = refusal.response()
        response.headers[ID_HEADER] = self.id
        return response


def _bad_header(name: str, allowed: str) -> RefusalError:
    return RefusalError(400, "invalid_header", f"The header {name} must be {allowed}.")
