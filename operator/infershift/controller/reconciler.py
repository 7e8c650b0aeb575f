"""One workload's loop: observe, decide, write the decision down, then act on it.

A decision that could not be written is forgotten, so a restarted operator never finds the cluster ahead
of the status. Each workload has a task of its own, and its failures stay inside it.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace

from infershift import names
from infershift.api.status import Condition, WorkloadStatus
from infershift.api.workload import InvalidSpecError, Workload
from infershift.controller import conditions
from infershift.controller.applier import Applier, WorkloadGoneError
from infershift.controller.cache import Holdings, Key
from infershift.controller.children import Children, live_deployments
from infershift.controller.context import Context
from infershift.controller.cost import CostMeter
from infershift.controller.existing import ExistingDeployments, with_existing
from infershift.controller.front import choose_backend, current_backend
from infershift.controller.observer import Observer, Sight
from infershift.controller.pool_choice import with_pools
from infershift.controller.publisher import Publisher
from infershift.controller.recommendation import Savings
from infershift.controller.status import decided_status, observed
from infershift.controller.stored import load_memory, load_table
from infershift.controller.translate import next_table, policy_spec
from infershift.kube.client import API_FAILURES, ApiError
from infershift.kube.objects import Object, condition
from infershift.metering.rows import Fault
from infershift.policy.advice import advise
from infershift.policy.decide import decide
from infershift.policy.decision import Decision, Reason
from infershift.policy.memory import Memory
from infershift.signals.streak import Streak

logger = logging.getLogger(__name__)

_PERIOD_SECONDS = 1.0
# Changes in the cluster bring a pass forward, but no closer than this to the last.
_LEAST_GAP_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 8.0
_GONE_SECONDS = 600.0
# A gateway that cannot start uses up the disruption budget. After this long, a drain may go ahead anyway.
_GATEWAY_GIVES_WAY_SECONDS = 300.0


class Reconciler:
    def __init__(self, context: Context, obj: Object, holdings: Holdings) -> None:
        self.uid = obj["metadata"]["uid"]
        self.last_progress = self._found_at = time.monotonic()
        self._context = context
        self._object = obj
        self._holdings = holdings
        status = WorkloadStatus.model_validate(obj.get("status", {}))
        self._publisher = Publisher(context, obj, status)
        self._observer = Observer(context, holdings)
        self._applier = Applier(
            context.kube, holdings, lambda message: self._publisher.warn("EditUndone", message)
        )
        self._memory = load_memory(status.memory)
        self._table = load_table(status.routing)
        self._was_ready = condition(obj, "Ready").get("status") == "True"
        self._workload: Workload | None = None
        self._existing = ExistingDeployments(
            context, {target.name: target.max_replicas or 0 for target in status.targets}
        )
        self._savings = Savings(status.recommendation)
        self._cost = CostMeter(status.cost)
        self._faults: dict[Key, Fault] = {}
        self._applied: tuple[object, ...] = ()
        self._applied_generation = status.observed_generation
        self._gateway_blocked = Streak()

    def update(self, obj: Object) -> None:
        if obj["metadata"]["generation"] != self._object["metadata"]["generation"]:
            self._holdings.changed.set()
        self._object = obj

    async def run(self) -> None:
        gap = _LEAST_GAP_SECONDS
        while True:
            self.last_progress = time.monotonic()
            self._holdings.changed.clear()
            try:
                with self._context.metrics.passes.time():
                    await self._reconcile()
                gap = _LEAST_GAP_SECONDS
                self._found_at = time.monotonic()
            except WorkloadGoneError:
                # The watch normally stops this loop first. A restarting API server also answers 404.
                if time.monotonic() - self._found_at > _GONE_SECONDS:
                    return
                gap = _LONGEST_RETRY_SECONDS
            except Exception as error:
                gap, self._found_at = min(2 * gap, _LONGEST_RETRY_SECONDS), time.monotonic()
                await self._report_failure(error)
            await self._publisher.send_events()
            await asyncio.sleep(gap)
            with suppress(TimeoutError):
                async with asyncio.timeout(self.last_progress + _PERIOD_SECONDS - time.monotonic()):
                    await self._holdings.changed.wait()

    async def _reconcile(self) -> None:
        generation = self._object["metadata"]["generation"]
        stall: Condition | None = None
        if self._workload is None or self._workload.generation != generation:
            try:
                self._take_up(Workload.parse(self._object))
            except InvalidSpecError as error:
                stall = conditions.state("Stalled", "True", error.reason, str(error))
        if self._workload is None:
            assert stall is not None
            return await self._publish_stall(stall)

        # After a bad edit, the last good spec keeps being served and scaled.
        existing = await self._existing.look(self._workload)
        workload, pool_fault = with_pools(
            with_existing(self._workload, existing),
            self._context.cache.pools.specs,
            live_deployments(self._workload, self._holdings).get(names.GPU),
            default_allowed=not self._context.install.require_gpu_pool,
        )
        self._workload = workload
        sight = await self._observer.look(workload, existing, self._table, self._faults, self._memory.stored)
        if pool_fault and not any(target.allowed for target in sight.spec.targets.values()):
            return await self._publish_stall(
                conditions.state("Stalled", "True", pool_fault.reason, pool_fault.message)
            )
        if workload.spec.suspend:
            return await self._publish_suspended(workload, sight, generation)

        now = time.time()
        if workload.only_recommends:
            decision, memory = advise(sight.spec, sight.observation, self._memory, now)
            table, self._applied_generation = self._table, workload.generation
        else:
            decision, memory = decide(sight.spec, sight.observation, self._memory, now)
            table = next_table(workload, decision.routes, self._table)
        previous = self._publisher.status
        states = conditions.assess(
            workload,
            sight,
            decision,
            self._faults,
            [self._existing.rival_writer, pool_fault],
            self._was_ready,
        )
        # A generation counts as observed once the conditions have seen what applying it did.
        seen = self._applied_generation if sight.settled else previous.observed_generation
        if stall:
            states.append(stall)
            seen = generation
        stamped = conditions.stamped(states, previous.conditions, max(seen, 0), now)
        status = decided_status(previous, workload, sight, decision, memory, table, stamped, now)
        update = {
            "observed_generation": seen,
            "recommendation": self._savings.update(decision.advice, now),
            "cost": self._cost.update(sight.spec, sight.observation, sight.gateways.scheduled, now),
        }
        await self._publisher.publish(status.model_copy(update=update))

        self._memory, self._table, self._was_ready = memory, table, states[0].status == "True"
        for change in decision.changes:
            self._context.metrics.decisions.labels(change.reason).inc()
            kind = "Warning" if change.reason is Reason.MOVE_FAILED else "Normal"
            self._publisher.announce(
                change.reason, f"{change.before} -> {change.after}: {change.message}", kind
            )
        return None if workload.only_recommends else await self._act(workload, sight, decision, now)

    def _take_up(self, workload: Workload) -> None:
        # Faults that only rendering shows must surface while the last good spec can still be kept.
        policy_spec(workload)
        if self._workload and self._workload.only_recommends != workload.only_recommends:
            # Advice is worked out on replica counts that were never real.
            self._memory, self._faults = Memory(self._memory.stored), {}
        if not workload.only_recommends:
            self._savings = Savings(None)
        self._workload = workload

    async def _act(self, workload: Workload, sight: Sight, decision: Decision, now: float) -> None:
        giving_way = (
            self._gateway_blocked.lasted(sight.gateways.blocked > 0, now) >= _GATEWAY_GIVES_WAY_SECONDS
        )
        gateway_disruptions = 1 + (sight.gateways.blocked if giving_way else 0)
        plans = {target: replace(plan, shrinks_at=None) for target, plan in decision.plans.items()}
        replicas = sight.observation.replicas | {names.GATEWAY: sight.gateways}
        backend = choose_backend(
            workload, decision.routes, replicas, current_backend(workload, self._holdings)
        )
        refusals = await self._existing.scale(workload, sight.existing, plans)
        confirmed = sight.observation.routes_confirmed
        handed_over = [target for target in sight.existing if confirmed and replicas[target].ready]
        inputs = (workload, plans, backend, handed_over, gateway_disruptions, self._holdings.version)
        if inputs != self._applied or self._faults or refusals:
            children = Children(
                self._context, workload, self._holdings, self._applier, handed_over=handed_over
            )
            self._faults = refusals | await children.apply(plans, backend, gateway_disruptions, sight.busy)
            self._applied, self._applied_generation = inputs, workload.generation

    async def _publish_suspended(self, workload: Workload, sight: Sight, generation: int) -> None:
        # Whatever is changed by hand meanwhile is the starting point afterwards.
        self._memory, self._applied_generation = Memory(self._memory.stored), generation
        paused = conditions.state(
            "Reconciling", "False", "Suspended", "spec.suspend is set, so nothing is changed."
        )
        states = [conditions.limits_met(sight), conditions.signals_healthy(workload, sight), paused]
        if sight.behind_gateway:
            states.append(conditions.connected(sight))
        figures = observed(sight.spec, sight.observation.traffic, time.time())
        await self._publish_only(states, reason="Suspended", observed=figures)

    async def _publish_stall(self, stall: Condition) -> None:
        states = [stall, conditions.state("Reconciling", "False", "Stalled", "See the Stalled condition.")]
        if not self._was_ready:
            states.append(conditions.state("Ready", "False", stall.reason, stall.message))
        await self._publish_only(states, reason=stall.reason)

    async def _publish_only(self, states: list[Condition], **fields: object) -> None:
        previous, generation = self._publisher.status, self._object["metadata"]["generation"]
        stamped = conditions.stamped(
            [*previous.conditions, *states], previous.conditions, generation, time.time()
        )
        update = {"conditions": stamped, "observed_generation": generation, **fields}
        await self._publisher.publish(previous.model_copy(update=update))

    async def _report_failure(self, error: Exception) -> None:
        subject = self._publisher.subject
        if isinstance(error, ApiError) and error.status == 409:
            logger.debug("a write lost a race, and will be tried again: %s", error, extra=subject)
            return
        self._context.metrics.failures.inc()
        if isinstance(error, API_FAILURES):
            logger.warning("the API server failed a request: %r", error, extra=subject)
            return
        logger.error("a pass failed", exc_info=error, extra=subject)
        with suppress(*API_FAILURES, WorkloadGoneError):
            message = f"Cannot handle this workload ({error!r}). Check the types of the template's fields."
            await self._publish_stall(conditions.state("Stalled", "True", "OperatorError", message))
