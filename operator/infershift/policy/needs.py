"""Whether a workload can do without a GPU, which sets its place in the queue for one."""

from infershift.policy.capacity import Capacity
from infershift.policy.memory import Stored
from infershift.policy.spec import PolicySpec


def needs_gpu(spec: PolicySpec, stored: Stored) -> bool:
    cpu = spec.allowed_target(gpu=False)
    if cpu is None or any(
        window.placement == "GPU" and window.name in stored.windows for window in spec.windows
    ):
        return True
    speed = stored.learned[cpu.name].speed if cpu.name in stored.learned else None
    return bool(
        speed and speed.trusted and Capacity(speed, cpu.concurrency, spec.patience, spec.miss_budget).too_slow
    )
