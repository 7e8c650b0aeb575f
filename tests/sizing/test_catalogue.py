import pytest

from infershift.sizing.catalogue import find_gpu


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("L4", "L4"),
        ("nvidia-l4", "L4"),
        ("NVIDIA L40S", "L40S"),
        ("Tesla-T4", "T4"),
        ("Tesla-T4-SHARED", "T4"),
        ("a10g", "A10G"),
        ("NVIDIA-A10", "A10"),
        ("nvidia-tesla-a100", "A100-40GB"),
        ("NVIDIA-A100-SXM4-80GB", "A100-80GB"),
        ("a100 80", "A100-80GB"),
        ("NVIDIA-H100-80GB-HBM3", "H100"),
        ("AMD_Instinct_MI300X_OAM", "MI300X"),
    ],
)
def test_a_gpu_is_found_as_clouds_and_drivers_spell_it(spelling, name):
    assert find_gpu(spelling).name == name


@pytest.mark.parametrize("spelling", ["", "L40", "RTX-4090", "A100-SXM4-40GB-MIG-1g.5gb", "A100-64GB"])
def test_another_gpu_is_not_taken_for_a_known_one(spelling):
    assert find_gpu(spelling) is None
