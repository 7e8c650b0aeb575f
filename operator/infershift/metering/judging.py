"""Counts a server's answers against the limits, from its histograms, and claims only what is certain."""

import math
from collections import defaultdict

from infershift.metering.buckets import Buckets
from infershift.policy import words
from infershift.routing.snapshot import Counts
from infershift.routing.table import Limits
from infershift.runtimes.profile import KINDS, Histogram

FIELDS = {"latency": "p95", "first_token": "timeToFirstToken", "per_token": "timePerOutputToken"}


class Judge:
    """For one pod. A first token is timed before its request ends, so a miss waits here for an answer."""

    def __init__(self) -> None:
        self.doubt = ""
        # By limit: those that were over it, and those that may have been.
        self._owed: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        # For a histogram of tokens: the same two, and the total, since the last answer.
        self._tokens = [0.0, 0.0, 0.0]

    def count(
        self,
        answered: int,
        timed_failures: int,
        news: dict[str, tuple[Histogram, Buckets]],
        limits: Limits,
        in_progress: int,
    ) -> Counts:
        """`timed_failures` are in the histograms too, and could be in any bucket."""
        over = dict.fromkeys(KINDS, 0)
        possibly = 0
        for kind in KINDS:
            limit = getattr(limits, kind)
            if limit is None:
                continue
            if kind not in news:
                possibly += answered
                continue
            owed = self._owed[kind]
            late, unsure = self._misses(kind, *news[kind], limit, answered, timed_failures)
            owed[0] += late
            owed[1] += unsure
            over[kind] = min(answered, math.floor(owed[0] + 1e-6))
            doubted = min(answered - over[kind], math.floor(owed[1] + 1e-6))
            possibly += over[kind] + doubted
            # A miss whose request was given up must not land on a later one.
            owed[0] = min(owed[0] - over[kind], in_progress + 0.999)
            owed[1] = min(owed[1] - doubted, in_progress + 0.999)
        # The histograms do not say whether the same requests missed several limits.
        late = max(over.values())
        return Counts(
            met=answered - late,
            late=late,
            over_latency=over["latency"],
            over_first_token=over["first_token"],
            over_per_token=over["per_token"],
            unsure=min(answered, possibly) - late,
        )

    def _misses(
        self, kind: str, histogram: Histogram, buckets: Buckets, limit: float, answered: int, failures: int
    ) -> tuple[float, float]:
        late, unsure = buckets.over(limit)
        if unsure:
            self.doubt = _doubt(kind, histogram, buckets, limit)
        if not histogram.by_token:
            # Only the latency is sure to be timed for a failure, and at the moment when that is counted.
            excused = min(late, failures) if kind == "latency" else 0
            return late - excused, unsure + excused
        late, unsure, total = self._tokens = [
            before + new for before, new in zip(self._tokens, (late, unsure, buckets.total), strict=True)
        ]
        if not answered or not total:
            return 0.0, 0.0
        self._tokens = [0.0, 0.0, 0.0]
        return answered * late / total, answered * unsure / total


def _doubt(kind: str, histogram: Histogram, buckets: Buckets, limit: float) -> str:
    lower, upper = buckets.around(limit)
    usable = [words.duration(edge) for edge in (lower, upper) if 0 < edge < math.inf]
    where = f"between the edges {usable[0]} and {usable[-1]}"
    if len(usable) < 2:
        where = f"{'above the last' if lower else 'below the first'} edge"
    remedy = (
        f"add an edge at {limit / histogram.scale:g} with {histogram.setting}"
        if histogram.setting
        else f"an edge at {limit:g} would settle it, but this server's are fixed, so use `routing: Gateway`"
    )
    nearest = f", or set the limit to {' or '.join(usable)}" if usable else ""
    subject = f"the {FIELDS[kind]} limit of {words.duration(limit)}"
    return f"{subject} is {where} of {histogram.name}; {remedy}{nearest}"
