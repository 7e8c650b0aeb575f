"""The drain sidecar of a model pod. It runs beside every replica, so it imports next to nothing."""
