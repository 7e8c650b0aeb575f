"""The GPUs that infershift knows by name, and the list prices that stand in when none is given."""

import re
from dataclasses import dataclass

# On-demand list prices in US regions, from Karpenter's AWS and Azure price tables and from
# Cyclenerd/google-cloud-pricing-cost-calculator.
PRICES_DATED = "2026-07"
# Dollars an hour for a vCPU with its memory, as on c8g.4xlarge.
CORE_PRICE = 0.04
# The sizes that are widely offered.
MEMORY_TIERS_GB = (16, 24, 48, 80)


@dataclass(frozen=True, slots=True)
class GPU:
    name: str
    # What the driver's tools report, which is less than the size that the card is sold as.
    memory_gib: float
    bandwidth_gb_s: float
    # Dense, at 16 bits.
    teraflops: float
    # The cheapest listed machine with this GPU, for each of its GPUs. None where none is listed.
    price_per_hour: float | None
    nominal_gb: int
    # NVLink or the like, which a model that is split over several GPUs needs to be fast.
    fast_link: bool = False
    # Training needs this number format.
    has_bf16: bool = True
    # GPUs in the smallest listed machine.
    least_rented: int = 1

    def can_be_rented(self, count: int) -> bool:
        return self.price_per_hour is not None and count >= self.least_rented

    def is_slow_together(self, count: int) -> bool:
        return count > 1 and not self.fast_link


GPUS = (
    GPU("T4", 15_360 / 1024, 320, 65, 0.526, 16, has_bf16=False),  # g4dn.xlarge
    GPU("L4", 23_034 / 1024, 300, 121, 0.7068, 24),  # g2-standard-4
    GPU("A10G", 23_028 / 1024, 600, 70, 1.006, 24),  # g5.xlarge
    GPU("A10", 23_028 / 1024, 600, 125, 3.2, 24),  # Standard_NV36ads_A10_v5
    GPU("L40S", 46_068 / 1024, 864, 362, 1.861, 48),  # g6e.xlarge
    GPU("A100-40GB", 40_960 / 1024, 1555, 312, 3.6734, 40, fast_link=True),  # a2-highgpu-1g
    GPU("A100-80GB", 81_920 / 1024, 2039, 312, 5.0688, 80, fast_link=True),  # a2-ultragpu-1g
    GPU("H100", 81_559 / 1024, 3350, 989, 6.88, 80, fast_link=True),  # p5.4xlarge
    GPU("H200", 143_771 / 1024, 4800, 989, 7.912, 141, fast_link=True, least_rented=8),  # p5en.48xlarge
    GPU("MI300X", 192.0, 5300, 1307, None, 192, fast_link=True),
)


def find_gpu(name: str) -> GPU | None:
    """Reads names as clouds and drivers spell them. With no size given, an A100 is the smaller one."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    # A MIG slice has neither the memory nor the speed of its card.
    if "mig" in words:
        return None
    sizes = {int(size[1]) for word in words if (size := re.fullmatch(r"(\d{2,3})(gi?b?)?", word))}
    family = [gpu for gpu in GPUS if gpu.name.lower().partition("-")[0] in words]
    if len(family) > 1 and sizes:
        family = [gpu for gpu in family if gpu.nominal_gb in sizes]
    return next(iter(family), None)
