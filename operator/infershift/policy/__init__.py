"""(spec, observation, memory, now) -> (decision, memory). No I/O, no clock, no Kubernetes."""
