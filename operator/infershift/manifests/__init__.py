"""(workload, decision) -> child objects, as pure functions."""
