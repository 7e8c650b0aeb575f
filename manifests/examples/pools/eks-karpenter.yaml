# EKS with Karpenter: one GPUPool for each GPU type of a NodePool that is tainted with nvidia.com/gpu.
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: t4
spec:
  gpuType: T4
  nodeSelector:
    karpenter.k8s.aws/instance-gpu-name: t4
    karpenter.sh/capacity-type: on-demand
  emptyNodeBilledFor: 1m # The NodePool's consolidateAfter.
---
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: a10g
spec:
  gpuType: A10G
  nodeSelector:
    karpenter.k8s.aws/instance-gpu-name: a10g
    karpenter.sh/capacity-type: on-demand
  emptyNodeBilledFor: 1m
  maxGPUs: 8
