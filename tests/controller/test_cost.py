from dataclasses import replace

import pytest

from infershift.api.pool import PoolSpec
from infershift.controller.cost import CostMeter
from infershift.controller.translate import policy_spec
from infershift.policy.observation import Observation, Replicas, Traffic
from tests.manifests.test_model_pod import workload

NONE = Replicas()


def spec_with(pool, **fields):
    return policy_spec(replace(workload(**fields), pools={"p": PoolSpec.model_validate(pool)}))


@pytest.mark.parametrize(
    ("pool", "gpu", "price", "source"),
    [
        (
            {"costPerHour": 3},
            {"costPerHour": 1, "pools": [{"name": "p", "costPerHour": 2}]},
            2,
            "workload's spec",
        ),
        ({"costPerHour": 3, "gpuType": "T4"}, {"count": 2}, 6, "GPUPool p"),
        ({"costPerHour": 0}, {}, 0, "GPUPool p"),
        ({"gpuType": "Tesla-T4"}, {}, 0.526, "list prices of 20"),
        ({"gpuType": "unheard-of"}, {}, 0.7, "assuming an L4"),
    ],
)
def test_where_a_price_comes_from(pool, gpu, price, source):
    target = spec_with(pool, gpu=gpu).targets["gpu-p"]
    assert target.cost_per_hour == price and source in target.price_source


def test_an_hour_on_gpu_and_an_hour_on_cpu():
    spec = spec_with({"costPerHour": 1.2, "emptyNodeBilledFor": "10m"}, cpu={"costPerHour": 0.2})
    one, meter = Replicas(1, 1, scheduled=1), CostMeter(None)
    for now in range(0, 3600, 5):
        cost = meter.update(spec, Observation(Traffic(rate=10), {"cpu": NONE, "gpu-p": one}), 0, now)
    assert (cost.per_hour, cost.per_thousand_requests, cost.spent, cost.saved) == (1.2, 0.033, 1.2, 0)

    for now in range(3600, 7201, 5):
        cost = meter.update(spec, Observation(None, {"cpu": one, "gpu-p": NONE}), 0, now)
    assert (cost.per_hour, cost.per_thousand_requests, cost.saving_per_hour) == (0.2, None, 1.0)
    # The empty node was billed for ten minutes more.
    assert (cost.spent, cost.saved) == (1.6, 0.8)
    restarted = CostMeter(cost).update(spec, Observation(None, {"cpu": one, "gpu-p": NONE}), 0, 90_000)
    assert restarted == cost
