# GKE: L4 nodes, on demand and spot. Prices are examples; put in your own.
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: l4
spec:
  gpuType: L4
  nodeSelector:
    cloud.google.com/gke-nodepool: l4
  emptyNodeBilledFor: 10m # The cluster autoscaler's default.
  maxGPUs: 16
---
apiVersion: infershift.dev/v1alpha1
kind: GPUPool
metadata:
  name: l4-spot
spec:
  gpuType: L4
  spot: true
  costPerHour: 0.28
  nodeSelector:
    cloud.google.com/gke-accelerator: nvidia-l4
    cloud.google.com/gke-spot: "true"
  emptyNodeBilledFor: 10m
