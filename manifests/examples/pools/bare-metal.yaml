# Machines that are paid for. No node will ever be added, so the wait for one is short.
# Neither offers nvidia.com/gpu, so a workload uses them only by naming them in gpu.pools.
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: mi300x
spec:
  resourceName: amd.com/gpu
  gpuType: MI300X
  costPerHour: 0
  pendingTimeout: 20s
  maxGPUs: 8
---
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: mig-small
spec:
  resourceName: nvidia.com/mig-1g.10gb
  memory: 9728Mi
  costPerHour: 0
  pendingTimeout: 20s
  nodeSelector:
    nvidia.com/mig.strategy: mixed
