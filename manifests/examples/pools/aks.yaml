# AKS: its accelerator label names no model, so the node pool's name is used.
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: a100
spec:
  gpuType: A100-80GB
  nodeSelector:
    kubernetes.azure.com/agentpool: a100
  tolerations:
    - {key: sku, value: gpu, effect: NoSchedule}
  emptyNodeBilledFor: 10m
  namespaces: [search, assistants]
  maxGPUs: 4
