"""The case, at this moment, for being on the other tier."""

from infershift.policy import words
from infershift.policy.decision import Reason, Why
from infershift.policy.diagnosis import hardware_is_not_the_cause
from infershift.policy.observation import Traffic
from infershift.policy.scaling import queue_allowance
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec
from infershift.policy.verdict import Verdict

# The gap between these keeps a load at the boundary from moving back and forth.
WORTH_MOVING = 0.85
_LOAD_MARGIN = 1.25
_LOAD_MARGIN_NEAR_FAILURE = 2.0
_NEAR_FAILURE = 0.75
_LEAST_MISSES = 3
_ALIKE = 0.7
# CPU's rate is taken a tenth lower than it was measured, so this asks a GPU for a tenth more.
_ALIKE_IN_RATE = 0.82
# A GPU's first requests pay for warming up.
_SAMPLES_TO_BLAME = 32


def falls_short(situation: Situation, home: TargetSpec, traffic: Traffic, verdict: Verdict) -> Why | None:
    """The limits are missed, and more replicas there cannot mend that."""
    if verdict.met is not False or verdict.reason is Reason.SERVER_ERRORS:
        return None
    if traffic.recent.missed + traffic.overdue < _LEAST_MISSES:
        return None
    capacity, replicas = situation.capacity(home), situation.replicas(home)
    rate = situation.expected_rate(home, errors=0)
    settled_at_max = replicas.ready >= home.max_replicas and not situation.scale(home).catching_up
    if replicas.blocker:
        cause = f"more {home.tier} replicas cannot start ({replicas.blocker.reason})"
    elif capacity is None:
        if not replicas.ready or situation.lasted(f"{home.name} is unmeasured") < situation.spec.patience:
            return None
        cause = f"{home.place} has finished almost no request"
    elif capacity.too_slow:
        cause = f"a request takes {words.duration(capacity.speed.alone)} on {home.place} even with no queue"
    elif settled_at_max or not capacity.keeps_limits(rate, home.max_replicas):
        most = words.replicas(home.max_replicas, home.tier)
        cause = f"{words.rate(traffic.rate)} is too much for the maximum of {most}"
    elif situation.spec.routing == "None" and (
        (seconds := traffic.waiting / (home.max_replicas * capacity.per_replica)) > situation.spec.patience
    ):
        most = words.replicas(home.max_replicas, home.tier)
        cause = f"{traffic.waiting} jobs would take {words.duration(seconds)} on the maximum of {most}"
    else:
        return None
    return Why(verdict.reason, f"{verdict.clause}, and {cause}")


def misses_deadline(situation: Situation, home: TargetSpec, traffic: Traffic) -> Why | None:
    capacity, left = situation.capacity(home), situation.spec.deadline - situation.now
    seconds = traffic.waiting / (home.max_replicas * capacity.per_replica) if capacity else 0.0
    if seconds <= left:
        return None
    most = words.replicas(home.max_replicas, home.tier)
    return Why(
        Reason.BACKLOG_DEADLINE,
        f"{traffic.waiting} jobs would take {words.duration(seconds)} on the maximum of {most}, "
        f"and the schedule closes in {words.duration(left)}",
    )


def gpu_is_cheaper(
    situation: Situation, cpu: TargetSpec, gpu: TargetSpec, *, margin: bool = True
) -> Why | None:
    cpu_capacity, gpu_capacity = situation.capacity(cpu), situation.capacity(gpu)
    if cpu_capacity is None or not cpu_capacity.speed.trusted:
        return None
    if situation.traffic and hardware_is_not_the_cause(situation.spec, situation.traffic):
        return None
    rate = situation.expected_rate(gpu, errors=0)
    cpu_rate = situation.expected_rate(cpu, errors=-1 if margin else 1)
    cpu_replicas = min(cpu.max_replicas, cpu_capacity.replicas_for(cpu_rate))
    # Until it is measured, one GPU is taken to be enough. The move checks that before it commits.
    gpu_replicas = gpu_capacity.replicas_for(rate) if gpu_capacity else 1
    if gpu_capacity and not gpu_capacity.keeps_limits(rate, gpu.max_replicas):
        return None
    if gpu.extra_cost(gpu_replicas) >= (WORTH_MOVING if margin else 1) * cpu.extra_cost(cpu_replicas):
        return None
    return Why(
        Reason.CHEAPER_ON_GPU,
        f"{words.rate(rate)} would take {_priced(gpu, gpu_replicas)}, against {_priced(cpu, cpu_replicas)}",
    )


def gpu_is_no_faster(situation: Situation) -> str | None:
    """Both tiers are too slow, and alike: the time goes to something else, such as an upstream call."""
    cpu, gpu = (
        situation.capacity(tier) if tier and situation.is_measured(tier) else None
        for tier in (situation.cpu, situation.gpu)
    )
    if cpu and gpu and cpu.too_slow and gpu.too_slow and gpu.speed.alone > _ALIKE * cpu.speed.alone:
        times = f"{words.duration(gpu.speed.alone)} on GPU and {words.duration(cpu.speed.alone)} on CPU"
        return f"hardware is not the cause, as a request takes {times}"
    return gpu_carries_no_more(situation)


def gpu_carries_no_more(situation: Situation) -> str | None:
    """The load is too much for GPU too, which has proved to finish no more of it than CPU did."""
    cpu, gpu = situation.cpu, situation.gpu
    if not (cpu and gpu and situation.is_measured(cpu) and situation.is_measured(gpu)):
        return None
    on_cpu, on_gpu = situation.capacity(cpu, cautious=True), situation.capacity(gpu)
    assert on_cpu and on_gpu
    if situation.learned(cpu).failed_at_rate is None or situation.replicas(cpu).blocker or on_cpu.too_slow:
        return None
    cpu_most, gpu_most = on_cpu.per_replica * cpu.max_replicas, on_gpu.per_replica * gpu.max_replicas
    # The first few answers on CPU give a rough speed, which must not undo the return by chance.
    returning = situation.move is not None and situation.move.reason is Reason.GPU_DID_NOT_HELP
    alike = _ALIKE_IN_RATE / _LOAD_MARGIN if returning else _ALIKE_IN_RATE
    traffic = situation.traffic
    overloaded = traffic is not None and traffic.rate - traffic.rate_error > gpu_most
    if on_gpu.speed.samples < _SAMPLES_TO_BLAME or not overloaded or alike * gpu_most > cpu_most:
        return None
    return (
        f"GPU did not help, as at maxReplicas it finishes {words.rate(gpu_most)}, "
        f"against {words.rate(cpu_most)} on CPU"
    )


def cpu_is_enough(
    situation: Situation, cpu: TargetSpec, gpu: TargetSpec, traffic: Traffic, *, margin: bool = True
) -> Why | None:
    """CPU would keep the limits and cost less, or has never been measured and might."""
    futile = gpu_carries_no_more(situation)
    if futile and cpu.extra_cost(cpu.max_replicas) < gpu.extra_cost(gpu.max_replicas):
        return Why(Reason.GPU_DID_NOT_HELP, futile)
    gpu_capacity = situation.capacity(gpu)
    rate = situation.expected_rate(cpu, errors=0)
    gpu_replicas = min(gpu.max_replicas, gpu_capacity.replicas_for(rate)) if gpu_capacity else 1
    capacity = situation.capacity(cpu, cautious=True)
    unmeasured = capacity is None or not capacity.speed.trusted
    # Without a gateway there is no trial, so an unmeasured CPU must pass on its assumed speed.
    if capacity is None and not situation.spec.can_share and not situation.is_silent:
        return None
    if capacity is None or (unmeasured and situation.spec.can_share):
        cpu_replicas, outlook = 1, "CPU has not been measured on this traffic, and might need only"
    elif futility := gpu_is_no_faster(situation):
        cpu_replicas = min(cpu.max_replicas, capacity.replicas_for(rate))
        outlook = f"{futility}, and the load needs"
        if rate >= cpu_replicas * capacity.per_replica:
            return None
    else:
        if margin:
            failed_at = situation.learned(cpu).failed_at_rate
            near_failure = failed_at is not None and rate > _NEAR_FAILURE * failed_at
            rate = (rate + traffic.rate_error) * (_LOAD_MARGIN_NEAR_FAILURE if near_failure else _LOAD_MARGIN)
        if not capacity.keeps_limits(rate, cpu.max_replicas):
            return None
        cpu_replicas = min(cpu.max_replicas, capacity.replicas_for(rate))
        pace = f"{'an assumed ' * unmeasured}{words.duration(capacity.speed.alone)} a request"
        outlook = f"CPU would keep the limits, even at {pace}, on"
    if traffic.waiting > cpu_replicas * queue_allowance(situation, cpu):
        return None
    if cpu.extra_cost(cpu_replicas) >= gpu.extra_cost(gpu_replicas):
        return None
    return Why(
        Reason.CHEAPER_ON_CPU,
        f"at {words.rate(traffic.rate)}, {outlook} {_priced(cpu, cpu_replicas)}, "
        f"against {_priced(gpu, gpu_replicas)}",
    )


def first_choice(situation: Situation) -> tuple[TargetSpec, str]:
    """Where to start when nothing is running, and why."""
    cpu, gpu = situation.cpu, situation.gpu
    if cpu is None or gpu is None:
        only = cpu or gpu
        assert only is not None
        return only, f"{only.tier} is the only tier that the spec allows"
    if gpu.extra_cost(1) < WORTH_MOVING * cpu.extra_cost(1):
        return gpu, f"{_priced(gpu, 1)} costs less than {_priced(cpu, 1)}"
    capacity = situation.capacity(cpu)
    if capacity and capacity.speed.trusted:
        measured = f"a request takes {words.duration(capacity.speed.alone)} on CPU"
        return (gpu, f"{measured}, too long for the limits") if capacity.too_slow else (cpu, measured)
    if expected := situation.spec.expected:
        return gpu if expected.on_gpu else cpu, expected.why
    if situation.spec.starts_on_gpu:
        return gpu, "interactive workloads start on GPU"
    return cpu, "CPU is the default until measurements call for a GPU"


def _priced(target: TargetSpec, replicas: int) -> str:
    extra = " beyond its minimum" if target.floor else ""
    return f"{words.replicas(replicas, target.tier)} at {words.price(target.extra_cost(replicas))}{extra}"
