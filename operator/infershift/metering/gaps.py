"""Says which signal a spec needs and its runtime does not offer, and what to do."""

from infershift.metering.judging import FIELDS
from infershift.routing.table import Limits
from infershift.runtimes.profile import KINDS, MetricSet

_NEEDS = {"latency": "request latency", "first_token": "time to first token", "per_token": "time per token"}


def sees_load(metrics: MetricSet) -> bool:
    return bool(metrics.waiting or metrics.running or metrics.latency)


def unjudged_limits(runtime: str, metrics: MetricSet, limits: Limits, *, custom: bool) -> str:
    """A clause, or nothing if every limit can be judged."""
    if not sees_load(metrics):
        naming = "set spec.runtime or spec.signals.metrics, or " if runtime == "Generic" else ""
        return (
            f"runtime {runtime} reports no load and no latency, so nothing is scaled or moved; "
            f"{naming}use `routing: Gateway`, which measures any HTTP server"
        )
    # Other limits are counted against the requests that were answered.
    lacking = [
        kind
        for kind in KINDS
        if getattr(limits, kind) and not (metrics.histograms(kind) and metrics.counts_requests)
    ]
    if not lacking:
        return ""
    needs = [_NEEDS[kind] for kind in (lacking if metrics.counts_requests else ["latency"])]
    source = "spec.signals.metrics names" if custom else f"runtime {runtime} has"
    return (
        f"{source} no histogram of {' or '.join(needs)}, so "
        f"{' and '.join(FIELDS[kind] for kind in lacking)} cannot be judged; "
        "it is scaled on queue depth, and `routing: Gateway` would measure the rest"
    )
