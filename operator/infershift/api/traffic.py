"""`spec.traffic`."""

from typing import Annotated

from pydantic import ConfigDict, Field

from infershift.api.fields import Duration, Model, rule, rules

_Rate = Annotated[float, Field(ge=0, le=10_000_000)]
_Tokens = Annotated[int, Field(ge=1, le=100_000_000)]


class ExpectedTraffic(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.requestsPerSecond) || !has(self.peakRequestsPerSecond)"
                " || self.peakRequestsPerSecond >= self.requestsPerSecond",
                "must be at least requestsPerSecond",
                ".peakRequestsPerSecond",
            )
        )
    )

    requests_per_second: _Rate | None = None
    """The usual rate, which sets the first number of replicas."""
    peak_requests_per_second: _Rate | None = None
    """The highest rate. The first tier must be able to carry it, unless it is a spike of ten times the usual
    rate or more, which is left to a move."""
    input_tokens: _Tokens | None = None
    """In a usual request. Unset, 256 are assumed."""
    output_tokens: _Tokens | None = None
    """In a usual answer. Unset, 128 are assumed."""
    upstream_time: Duration | None = None
    """How long a usual request waits on outside calls, such as tools, which no hardware makes faster."""
