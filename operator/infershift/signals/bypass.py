"""Notices callers who reach the pods without passing the gateway."""

from infershift.policy.observation import Traffic

_MARGIN = 1.25
_QUIET_SECONDS = 10.0


def is_bypassed(at_gateway: Traffic, at_servers: Traffic) -> bool:
    """The two are read at different moments, so only a clear difference counts."""
    least = at_servers.rate - 3 * at_servers.rate_error
    # A backlog that is being worked off reaches the servers faster than new requests come.
    if not at_gateway.waiting and least > _MARGIN * (at_gateway.rate + 3 * at_gateway.rate_error):
        return True
    return at_gateway.idle_seconds > at_servers.idle_seconds + 2 * at_servers.lag + _QUIET_SECONDS
