"""Real Kubernetes for tests: pinned tools, a control plane, clusters, images and load."""
