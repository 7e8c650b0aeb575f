"""What one gateway tells another about a request that it passes on."""

from multidict import CIMultiDict, istr

from infershift.gateway.exchange import Exchange
from infershift.gateway.refusals import RefusalError

# Gateways can disagree about the owner for a moment. After this, a request is served where it is.
MAX_HOPS = 3

# "HOPS SECONDS": how often the request has been forwarded, and how long it has waited.
_FORWARDED = istr("X-Infershift-Forwarded")
# "SECONDS TOKENS GPU": how long admission took, its estimate or -1, and 1 if the request prefers a GPU.
# It is separate because gateways of two versions work together during an upgrade.
_ADMITTED = istr("X-Infershift-Admitted")


def mark_forwarded(exchange: Exchange, hops: int, now: float) -> None:
    ticket = exchange.ticket
    acknowledgement = (exchange.acknowledged or now) - ticket.arrived
    tokens = -1 if exchange.input_estimate is None else exchange.input_estimate
    exchange.headers[_FORWARDED] = f"{hops} {now - ticket.arrived:.5f}"
    exchange.headers[_ADMITTED] = f"{acknowledgement:.5f} {tokens} {ticket.prefers_gpu:d}"


def clear_forwarded(headers: CIMultiDict[str]) -> None:
    headers.popall(_FORWARDED, None)
    headers.popall(_ADMITTED, None)


def read_forwarded(exchange: Exchange, longest_wait: float) -> int:
    """Returns the hops so far."""
    ticket = exchange.ticket
    try:
        hops, waited = exchange.headers.pop(_FORWARDED).split()
        acknowledgement, tokens, prefers_gpu = exchange.headers.pop(_ADMITTED, "0 -1 0").split()
        seconds = min(max(0.0, float(waited)), longest_wait)
        ticket.arrived -= seconds
        ticket.prefers_gpu = prefers_gpu == "1"
        exchange.acknowledged = ticket.arrived + min(max(0.0, float(acknowledgement)), seconds)
        exchange.input_estimate = int(tokens) if 0 <= int(tokens) < 2**32 else None
        return max(1, int(hops))
    except (KeyError, ValueError):
        raise RefusalError(400, "not_a_gateway", "This port is for gateways. Use the Service.") from None
