"""Judges each finished request against the limits, and keeps the totals."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import replace
from enum import Enum, auto
from itertools import takewhile
from typing import Any

from infershift.routing.dispatcher import Dispatcher, Ticket
from infershift.routing.snapshot import MAX_SAMPLES, NO_TARGET, Counts, PatientFigures, Sample, Snapshot
from infershift.routing.table import Limits


class Ending(Enum):
    ANSWERED = auto()
    # Answered with a client error or a redirect, which says nothing about the replica's speed.
    DECLINED = auto()
    FAILED = auto()
    DROPPED = auto()
    CALLER_LEFT = auto()


class Ledger:
    def __init__(self, dispatcher: Dispatcher[Any], instance: str, now: float) -> None:
        self.counts: defaultdict[str, Counts] = defaultdict(Counts)
        self.patient_counts = Counts()
        self.arrivals = self._patient_arrivals = 0
        self._dispatcher = dispatcher
        self._instance = instance
        self._born = self._last_active = now
        self._samples: deque[Sample] = deque(maxlen=MAX_SAMPLES)
        self._sampled = 0

    def arrive(self, now: float, *, patient: bool = False) -> None:
        self.arrivals += not patient
        self._patient_arrivals += patient
        self._last_active = now

    def settle(self, ticket: Ticket[Any], ending: Ending, now: float, tokens: int = 0) -> Sample | None:
        """Counts a released ticket. `tokens` is the number of streamed events; 0 if it was not streamed."""
        self._last_active = now
        target = ticket.replica.target if ticket.replica else NO_TARGET
        counts = self.patient_counts if ticket.patient else self.counts[target]
        if ending is Ending.FAILED:
            counts.errors += 1
        elif ending is Ending.DROPPED:
            counts.dropped += 1
        elif ending is Ending.CALLER_LEFT:
            counts.dropped += self._overdue(ticket, now)
        else:
            sample = self._measure(ticket, target, now, tokens)
            limits = self._limits_for(ticket)
            _judge(sample, limits, counts)
            if ending is Ending.ANSWERED:
                if not ticket.patient:
                    self._note_slack(sample, limits)
                self._samples.append(sample)
                self._sampled += 1
            else:
                counts.declined += 1
            return sample
        return None

    def snapshot(self, now: float, seen: int = 0) -> Snapshot:
        """`seen` is the `sampled` of the reader's last snapshot."""
        waiting, running = self._dispatcher.waiting, self._dispatcher.running
        replicas = [ticket.replica for ticket in running if ticket.replica]
        overdue = sum(1 for _ in takewhile(lambda ticket: self._overdue(ticket, now), waiting))
        patient = self.patient_figures(now)
        unseen = self._sampled - seen
        return Snapshot(
            instance=self._instance,
            uptime=now - self._born,
            revision=self._dispatcher.table.revision,
            arrivals=self.arrivals,
            waiting=len(waiting),
            overdue=overdue + sum(self._overdue(ticket, now) for ticket in running if not ticket.patient),
            idle_seconds=0.0 if waiting or running or patient.waiting else now - self._last_active,
            counts={target: replace(counts) for target, counts in self.counts.items()},
            in_flight=dict(Counter(replica.target for replica in replicas)),
            busy=dict(Counter(replica.name for replica in replicas)),
            sampled=self._sampled,
            samples=list(self._samples)[-unseen:] if unseen > 0 else [],
            patient=patient,
        )

    def patient_figures(self, now: float) -> PatientFigures:
        lane = self._dispatcher.patient
        overdue = sum(1 for _ in takewhile(lambda ticket: self._overdue(ticket, now), lane.waiting))
        overdue += sum(self._overdue(ticket, now) for ticket in self._dispatcher.running if ticket.patient)
        rate = lane.rate_needed(self._dispatcher.table.patient_limit, now)
        return PatientFigures(
            replace(self.patient_counts),
            len(lane.waiting),
            lane.running,
            overdue,
            rate,
            self._patient_arrivals,
        )

    def _limits_for(self, ticket: Ticket[Any]) -> Limits:
        table = self._dispatcher.table
        return Limits(latency=table.patient_limit) if ticket.patient else table.limits

    def _note_slack(self, sample: Sample, limits: Limits) -> None:
        left = math.inf if limits.latency is None else limits.latency - sample.latency
        if limits.first_token is not None and sample.first_token is not None:
            left = min(left, limits.first_token - sample.first_token)
        if left < math.inf:
            self._dispatcher.overload.note_slack(sample.wait + left)

    def _overdue(self, ticket: Ticket[Any], now: float) -> bool:
        limits = self._limits_for(ticket)
        if ticket.first_byte is not None and limits.overdue(ticket.first_byte - ticket.arrived):
            return True
        return limits.overdue(now - ticket.arrived, answering=ticket.first_byte is not None)

    def _measure(self, ticket: Ticket[Any], target: str, now: float, tokens: int) -> Sample:
        first_byte = now if ticket.first_byte is None else ticket.first_byte
        # A whole answer has no first token. It is held to that limit only if no other covers it.
        has_first_token = tokens > 0 or self._dispatcher.table.limits.latency is None
        return Sample(
            target=target,
            wait=ticket.started - ticket.arrived,
            latency=now - ticket.arrived,
            first_token=first_byte - ticket.arrived if has_first_token else None,
            per_token=(now - first_byte) / (tokens - 1) if tokens > 1 else None,
            crowd=ticket.crowd,
            crowd_found=ticket.crowd_found,
            upstream=min(ticket.upstream, now - ticket.started),
            patient=ticket.patient,
        )


def _judge(sample: Sample, limits: Limits, counts: Counts) -> None:
    latency = _over(sample.latency, limits.latency)
    first_token = _over(sample.first_token, limits.first_token)
    per_token = _over(sample.per_token, limits.per_token)
    if latency or first_token or per_token:
        counts.late += 1
        counts.over_latency += latency
        counts.over_first_token += first_token
        counts.over_per_token += per_token
    else:
        counts.met += 1


def _over(value: float | None, limit: float | None) -> bool:
    return value is not None and limit is not None and value > limit
