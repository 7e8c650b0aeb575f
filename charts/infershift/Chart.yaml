apiVersion: v2
name: infershift
description: Runs each model on the cheapest hardware that keeps its latency promise
type: application
version: 0.1.0
appVersion: 0.1.0
# Model pods drain through a native sidecar.
kubeVersion: ">=1.29.0-0"
keywords: [inference, gpu, autoscaling]
