"""The operator: watches, one loop for each workload, server-side apply, status and Events."""
