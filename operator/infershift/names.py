"""The names, labels and ports that the operator, its gateways and its pods agree on."""

GROUP = "infershift.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "InferenceWorkload"
PLURAL = "inferenceworkloads"
POOL_KIND = "GPUPool"
POOL_PLURAL = "gpupools"

WORKLOAD_LABEL = f"{GROUP}/workload"
# A target's name on model pods, and GATEWAY on gateway pods.
COMPONENT_LABEL = f"{GROUP}/component"
# On each pod, since old and new pods may differ during a rollout.
PORT_ANNOTATION = f"{GROUP}/port"
# What the chart's PodMonitor scrapes.
METRICS_PORT_ANNOTATION = f"{GROUP}/metrics-port"
# Hands a Deployment's replica count to the workload that it names.
OPT_IN_LABEL = f"{GROUP}/scaled-by"
# Holds a pod back until its pool has granted it a GPU.
POOL_GATE = f"{GROUP}/pool"

CPU = "cpu"
# The GPU target where there is no GPUPool.
GPU = "gpu-default"
GATEWAY = "gateway"

GPU_RESOURCE = "nvidia.com/gpu"

GATEWAY_PORT = 8080
GATEWAY_PEER_PORT = 8081
GATEWAY_ADMIN_PORT = 8082
DRAIN_PORT = 19099
DRAIN_CONTAINER = "infershift-drain"


def target_of(pool: str) -> str:
    return f"gpu-{pool}"


def pool_of(target: str) -> str:
    return target.removeprefix("gpu-")
