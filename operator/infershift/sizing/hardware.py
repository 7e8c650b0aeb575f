"""One replica's hardware, as the speed formulas need it."""

from dataclasses import dataclass

from infershift.sizing.catalogue import GPU

# These constants are fitted to vLLM's measured speeds; docs/sizing.md has the error that remains.
_GPU_BANDWIDTH_SHARE, _GPU_COMPUTE_SHARE = 0.9, 0.5
_GPU_STEP_SECONDS, _GPU_SEQUENCE_SECONDS = 1.4e-3, 3e-5
# Each GPU after the first adds only this much of its speed.
_LINKED_SCALING, _UNLINKED_SCALING = 0.8, 0.5

# A vCPU of a recent server with matrix instructions. Older ones are several times slower.
_CORE_FLOPS = 0.4e12
_CORE_BANDWIDTH, _SOCKET_BANDWIDTH = 5.5e9, 90e9
_CPU_STEP_SECONDS, _CORE_SEQUENCE_SECONDS = 11e-3, 15e-3


@dataclass(frozen=True, slots=True)
class Hardware:
    name: str
    bytes_per_second: float
    flops: float
    # What a step of generation costs whatever the model, and what each request in the batch adds to it.
    step_seconds: float
    sequence_seconds: float


def gpu_hardware(gpu: GPU, count: int) -> Hardware:
    speedup = 1 + (count - 1) * (_LINKED_SCALING if gpu.fast_link else _UNLINKED_SCALING)
    return Hardware(
        f"{count} x {gpu.name}",
        gpu.bandwidth_gb_s * 1e9 * _GPU_BANDWIDTH_SHARE * speedup,
        gpu.teraflops * 1e12 * _GPU_COMPUTE_SHARE * speedup,
        _GPU_STEP_SECONDS,
        _GPU_SEQUENCE_SECONDS,
    )


def cpu_hardware(cores: float) -> Hardware:
    return Hardware(
        f"{cores:g} core{'' if cores == 1 else 's'}",
        min(cores * _CORE_BANDWIDTH, _SOCKET_BANDWIDTH),
        cores * _CORE_FLOPS,
        _CPU_STEP_SECONDS,
        _CORE_SEQUENCE_SECONDS / cores,
    )
