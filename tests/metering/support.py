"""Scrapes in each server's own format. The names and edges are the servers'; the values are made up."""

import math
from dataclasses import replace

from infershift.metering.rows import Fault, Scrape
from infershift.policy.verdict import judge
from infershift.routing.table import Limits
from infershift.runtimes.table import RUNTIMES
from infershift.signals.servers import Server, ServerSignals
from infershift.sources.scraping import parse
from tests.policy.support import spec_of

VLLM_EDGES = (0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120)


def histogram(name, values, edges=VLLM_EDGES, labels='model_name="m"'):
    lines = [
        f'{name}_bucket{{{labels},le="{"+Inf" if edge == math.inf else edge}"}} '
        f"{sum(value <= edge for value in values)}"
        for edge in (*edges, math.inf)
    ]
    return "\n".join([f"# TYPE {name} histogram", *lines, f"{name}_sum{{{labels}}} {sum(values)}\n"])


def vllm(latencies=(), waiting=0, running=0, errors=0, aborts=0, extra=""):
    """Errors and aborts end at once, and vLLM times them like any other request."""
    endings = {"stop": len(latencies), "error": errors, "abort": aborts}
    return (
        f'vllm:num_requests_waiting{{engine="0"}} {waiting}\n'
        f'vllm:num_requests_running{{engine="0"}} {running}\n'
        + "".join(
            f'vllm:request_success_total{{finished_reason="{reason}"}} {count}\n'
            for reason, count in endings.items()
        )
        + histogram("vllm:e2e_request_latency_seconds", [*latencies, *[0.01] * (errors + aborts)])
        + extra
    )


class Watcher:
    """Scrapes ready pods once a second."""

    def __init__(self, runtime="vLLM", metrics=None, **limits):
        self.limits = Limits(**limits or {"latency": 10})
        self.metrics = metrics or RUNTIMES[runtime].metrics
        self.signals = ServerSignals(self.metrics, self.limits, patience=5)
        self.now = 1000.0
        self.started_at = 0.0
        self.traffic = None

    def see(self, *texts, seconds=1):
        """A text for each pod. None is a pod that the source does not know."""
        self.now += seconds
        answers = {}
        for number, text in enumerate(texts):
            if text is not None:
                rows = parse(f"\n{text}".encode(), self.metrics, "it")
                answers[f"pod-{number}"] = rows if isinstance(rows, Fault) else Scrape(self.now, rows)
        servers = [Server(f"pod-{number}", "gpu", True, self.started_at) for number in range(len(texts))]
        self.traffic = self.signals.update(servers, answers, ["gpu"], self.now)
        return self.traffic

    @property
    def verdict(self):
        return judge(replace(spec_of(routing="Direct"), limits=self.limits), self.traffic)
