"""Takes a replica out of rotation when it keeps failing and another does not.

A replica that fails at once is always the least busy, so left alone it would get most of the traffic.
"""

import asyncio
import logging
import time

from infershift.gateway.queue import Queue
from infershift.gateway.workers import Worker, Workers

logger = logging.getLogger(__name__)

_FAILURES_IN_A_ROW = 5
FIRST_REST_SECONDS = 5.0
_LONGEST_REST_SECONDS = 60.0
_REVIEW_SECONDS = 0.25


class Ejector:
    def __init__(self, queue: Queue, workers: Workers) -> None:
        self._queue = queue
        self._workers = workers

    def note_failure(self, worker: Worker) -> None:
        # Requests that were on it when it was taken out say nothing new.
        if worker.resting:
            return
        worker.failures += 1
        if worker.failures < _FAILURES_IN_A_ROW or not self._can_do_without(worker):
            return
        seconds = min(_LONGEST_REST_SECONDS, FIRST_REST_SECONDS * 2 ** min(worker.rests, 8))
        worker.rests += 1
        worker.set_resting(True)
        self._review(worker, time.monotonic() + seconds)
        details = {"pod": worker.replica.name, "failures": worker.failures, "seconds": seconds}
        logger.warning("a failing replica is out of rotation", extra=details)

    def _review(self, worker: Worker, until: float) -> None:
        """A rest ends early if the replicas that stood in have gone."""
        left = until - time.monotonic()
        if left <= 0 or not self._stand_ins(worker):
            worker.set_resting(False)
        elif worker.resting:
            asyncio.get_running_loop().call_later(min(left, _REVIEW_SECONDS), self._review, worker, until)

    def _can_do_without(self, failing: Worker) -> bool:
        """If all fail, or one caller's requests do, the fault is not the replica's. So half always stay."""
        others, recently = self._stand_ins(failing), time.monotonic() - _LONGEST_REST_SECONDS
        resting = sum(worker.resting for worker in self._workers.by_replica.values())
        return len(others) > resting and any(
            not each.failures and each.answered_at > recently for each in others
        )

    def _stand_ins(self, failing: Worker) -> list[Worker]:
        serving = {route.target for route in self._queue.dispatcher.table.routes if route.share >= 1}
        workers = self._workers.by_replica.values()
        return [
            each
            for each in workers
            if each is not failing and each.replica.available and each.replica.target in serving
        ]
