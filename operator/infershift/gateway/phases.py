"""Where each request's time went, as histograms by the route that its caller named."""

import re
from collections import Counter
from collections.abc import Iterable

from multidict import istr
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from infershift.gateway.histogram import Histogram, observe_each
from infershift.gateway.metrics import PREFIX

SERVER_TIMING = istr("Server-Timing")
PHASES = ("acknowledgement", "queue_wait", "retrieval", "tools", "generation", "total")
MAX_ROUTES = 32

# Any other name may be the model's own time, such as `inference` or `total`.
_UPSTREAM_PHASES = {"retrieval": "retrieval", "tools": "tools", "tool": "tools"}
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_MILLISECONDS = re.compile(r"\d{1,12}(\.\d{0,20})?([eE][-+]?\d)?", re.ASCII)
# No caller can use these, since a route's name has no brackets.
_NO_ROUTE, _OTHER_ROUTES = "(none)", "(other)"


def upstream_timings(headers: Iterable[str]) -> dict[str, float]:
    """Seconds by phase. A phase that is reported several times adds up."""
    timings: dict[str, float] = {}
    # A description may hold commas and semicolons.
    unquoted = _QUOTED.sub(
        lambda text: text[1] if _MILLISECONDS.fullmatch(text[1]) else "", ",".join(headers)
    )
    for entry in unquoted.lower().replace(" ", "").split(","):
        name, *parameters = entry.split(";")
        duration = next((text[4:] for text in parameters if text.startswith("dur=")), "")
        if (phase := _UPSTREAM_PHASES.get(name)) and _MILLISECONDS.fullmatch(duration):
            timings[phase] = timings.get(phase, 0.0) + float(duration) / 1000
    return timings


class _Route:
    def __init__(self) -> None:
        self.phases = [Histogram() for _ in PHASES]
        self.tokens_in = self.tokens_out = 0


class PhaseMetrics(Collector):
    def __init__(self) -> None:
        self.refusals: Counter[str] = Counter()
        self._routes = {_NO_ROUTE: _Route(), _OTHER_ROUTES: _Route()}

    def observe(self, name: str, seconds: tuple[float | None, ...], tokens_in: int, tokens_out: int) -> None:
        """`seconds` follows the order of PHASES."""
        route = self._routes.get(name or _NO_ROUTE) or self._add(name)
        route.tokens_in += tokens_in
        route.tokens_out += tokens_out
        observe_each(route.phases, seconds)

    def _add(self, name: str) -> _Route:
        if len(self._routes) >= MAX_ROUTES + 2:
            return self._routes[_OTHER_ROUTES]
        return self._routes.setdefault(name, _Route())

    def collect(self) -> Iterable[Metric]:
        phases = HistogramMetricFamily(
            f"{PREFIX}_phase_seconds",
            "Time that answered requests spent in a phase",
            labels=["route", "phase"],
        )
        tokens = CounterMetricFamily(
            f"{PREFIX}_tokens", "Tokens of answered requests", labels=["route", "direction"]
        )
        for name, route in self._routes.items():
            for phase, histogram in zip(PHASES, route.phases, strict=True):
                if any(histogram.counts):
                    histogram.add_to(phases, name, phase)
            tokens.add_metric([name, "in"], route.tokens_in)
            tokens.add_metric([name, "out"], route.tokens_out)
        refusals = CounterMetricFamily(f"{PREFIX}_refusals", "The gateway's own errors", labels=["code"])
        for code, count in self.refusals.items():
            refusals.add_metric([code], count)
        return phases, tokens, refusals
