"""`spec.signals`."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from infershift.api.fields import Model, Port, rule, rules
from infershift.runtimes.profile import Histogram, MetricSet, Series

MetricName = Annotated[str, Field(pattern="^[a-zA-Z_:][a-zA-Z0-9_:]*$", max_length=200)]


class Metrics(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.waiting) || has(self.running) || has(self.latency)",
                "name at least one of waiting, running and latency",
            )
        )
    )

    waiting: MetricName | None = None
    """A gauge of requests that wait in the server."""
    running: MetricName | None = None
    """A gauge of requests that it is working on."""
    latency: MetricName | None = None
    """A histogram of answered requests' seconds, queue wait included. Leave out `_bucket`."""
    time_to_first_token: MetricName | None = None
    """A histogram of seconds to each request's first token."""
    time_per_output_token: MetricName | None = None
    """A histogram of each request's mean seconds for a token."""
    errors: MetricName | None = None
    """A counter of requests that failed, and that the latency histogram leaves out."""

    def metric_set(self) -> MetricSet:
        waiting, running, errors = (
            Series(name) if name else None for name in (self.waiting, self.running, self.errors)
        )
        latency, first_token, per_token = (
            (Histogram(name.removesuffix("_bucket")),) if name else ()
            for name in (self.latency, self.time_to_first_token, self.time_per_output_token)
        )
        return MetricSet(waiting, running, latency, first_token, per_token, errors=errors)


class Signals(Model):
    source: Literal["Pods", "Prometheus"] = "Pods"
    """Read the pods, or the Prometheus that the administrator named in the chart. Either way the figures
    are the gateway's where there is one, and otherwise the model server's."""
    metrics: Metrics | None = None
    """A custom server's metric names. They replace those of spec.runtime."""
    port: Port | None = None
    """The port of the server's /metrics. Unset, it is the serving port, or 8002 for Triton."""
    queue: str | None = Field(None, min_length=1, max_length=63)
    """For `routing: None`: one of the chart's queueSources."""
