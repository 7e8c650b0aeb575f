"""The Redis job-queue example, made to run on the test cluster."""

import yaml

from e2e.harness import images
from e2e.harness.cache import CHECKOUT
from e2e.harness.cluster import Cluster
from e2e.harness.workload import Object, Workload

MANIFEST = CHECKOUT / "manifests/examples/redis-workers.yaml"
VALUES = MANIFEST.with_suffix(".values.yaml")
# The only one that the example's values allow.
NAMESPACE = "batch"
WORKLOAD = "workers"


def objects(cluster: Cluster) -> list[Object]:
    """With the harness's image in place of the public ones. The InferenceWorkload comes last."""
    image = images.redis(cluster)
    found = list(yaml.safe_load_all(MANIFEST.read_text()))
    for template in filter(None, (obj.get("spec", {}).get("template") for obj in found)):
        for container in template["spec"]["containers"]:
            container["image"] = image
    return found


def redis_cli(workload: Workload, *command: str) -> str:
    """Runs a command on the Redis in the workload's namespace."""
    return workload.kubectl(
        "exec", "deployment/redis", "--container=redis", "--", "redis-cli", "-e", *command
    ).strip()
