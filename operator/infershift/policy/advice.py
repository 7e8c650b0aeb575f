"""What the policy would do, while nothing is changed.

The tier that runs is sized by the usual rules, on a replica count that exists only in memory. The other
tier is advised on the evidence that would begin a move.
"""

from dataclasses import replace

from infershift.policy import words
from infershift.policy.decision import Advice, Decision, Placement, Plan, Reason, Why
from infershift.policy.diagnosis import hardware_is_not_the_cause
from infershift.policy.evidence import cpu_is_enough, falls_short, gpu_is_cheaper, gpu_is_no_faster
from infershift.policy.idling import silence_needed
from infershift.policy.learning import learn
from infershift.policy.memory import Memory
from infershift.policy.observation import Observation, Traffic
from infershift.policy.placement import may_return
from infershift.policy.pools import choose_pool
from infershift.policy.scaling import Load, grow, shrink
from infershift.policy.situation import Situation, sentence
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.policy.speed import CPU_ASSUMED_SLOWER, GPU_ASSUMED_FASTER
from infershift.policy.verdict import judge


def advise(spec: PolicySpec, observation: Observation, memory: Memory, now: float) -> tuple[Decision, Memory]:
    situation = Situation(spec, observation, memory, now)
    running = [target for target in spec.targets.values() if situation.replicas(target).ready]
    advice, traffic = None, situation.traffic
    placement: Placement = "Idle"
    if running:
        busy = traffic.in_flight if traffic else {}
        home = next((target for target in running if target.name == situation.stored.home), None)
        busiest = max(running, key=lambda target: (busy.get(target.name, 0), target.is_gpu))
        if home is None or (busy.get(busiest.name) and not busy.get(home.name)):
            home, situation.memory.advice = busiest, None
            situation.scale(home).replicas = situation.replicas(home).live
        situation.stored.home, situation.stored.idle, situation.stored.move = home.name, False, None
        placement = home.tier
        learn(situation)
        choose_pool(situation)
        if traffic and situation.rate_is_known and spec.sees_load:
            advice = _advice(situation, home, traffic)
    plans = {name: Plan(situation.replicas(target).live) for name, target in spec.targets.items()}
    changes = tuple(replace(change, message=f"Advice only: {change.message}") for change in situation.changes)
    return Decision(placement, plans, (), changes, tuple(situation.holds), advice), situation.memory


def _advice(situation: Situation, home: TargetSpec, traffic: Traffic) -> Advice:
    scale = situation.scale(home)
    scale.replicas = min(max(1, home.floor, scale.replicas), home.max_replicas)
    grow(situation, home, Load(traffic))
    shrink(situation, home, Load(traffic))

    other = situation.cpu if home.is_gpu else situation.gpu
    why = other and _weigh_other_tier(situation, home, other, traffic)
    if traffic.idle_seconds >= silence_needed(situation):
        return _priced(situation, home, 0, f"no request has come for {words.duration(traffic.idle_seconds)}")
    if other and why:
        capacity = situation.capacity(other, cautious=not other.is_gpu)
        need = capacity.replicas_for(situation.expected_rate(other, errors=0)) if capacity else 1
        return _priced(situation, other, min(max(need, other.floor), other.max_replicas), why.message)
    load = f"{words.rate(traffic.rate)} arrive" if traffic.counted else f"{traffic.demand} are in progress"
    return _priced(situation, home, scale.replicas, f"{load}, and {traffic.waiting} wait")


def _weigh_other_tier(
    situation: Situation, home: TargetSpec, other: TargetSpec, traffic: Traffic
) -> Why | None:
    """Advice is given once its evidence has held, and withdrawn once that has been gone for a while."""
    spec, memory = situation.spec, situation.memory
    verdict, margin = judge(spec, traffic), memory.advice is None
    if home.is_gpu:
        allowed = may_return(situation, traffic, verdict)
        case = cpu_is_enough(situation, other, home, traffic, margin=margin) if allowed else None
    else:
        futile = gpu_is_no_faster(situation) or hardware_is_not_the_cause(spec, traffic)
        shortfall = None if futile else falls_short(situation, home, traffic, verdict)
        case = shortfall or gpu_is_cheaper(situation, home, other, margin=margin)

    waits = {"GPU": spec.promote_after, "CPU": spec.demote_after}
    if case and memory.advice:
        memory.advice = case
    elif case and situation.lasted("the other tier is better") >= waits[other.tier]:
        memory.advice = case
        situation.record(home.tier, other.tier, case.reason, case.message)
    elif memory.advice and situation.lasted("the other tier is no better") >= waits[home.tier]:
        memory.advice = None
        message = f"at {words.rate(traffic.rate)}, the case for {other.tier} no longer holds"
        situation.record(other.tier, home.tier, Reason.MOVE_CANCELLED, message)
    return memory.advice


def _priced(situation: Situation, target: TargetSpec, replicas: int, because: str) -> Advice:
    targets = situation.spec.targets.values()
    cost = target.extra_cost(replicas) + sum(each.floor * each.cost_per_hour for each in targets)
    current = sum(situation.replicas(each).live * each.cost_per_hour for each in targets)
    difference = words.price(abs(current - cost))
    effect = (
        "at the same cost"
        if abs(current - cost) < 1e-9
        else f"and save {difference}"
        if cost < current
        else f"for {difference} more"
    )
    action = f"run {words.replicas(replicas, target.tier)}" if replicas else "go to zero"
    message = sentence(f"would {action} {effect}: {because}")

    estimate = bool(replicas) and not situation.is_measured(target)
    if estimate:
        ratio = (
            f"{GPU_ASSUMED_FASTER} times as fast as CPU"
            if target.is_gpu
            else f"{CPU_ASSUMED_SLOWER} times as slow as GPU"
        )
        assumed = situation.learned(target).speed is None and situation.capacity(target) is not None
        basis = f"has never run, and is taken to be {ratio}" if assumed else "has not been measured"
        message += f" This is an estimate: {target.tier} {basis}."
    return Advice(target.tier if replicas else "Idle", replicas, estimate, message, cost, current)
