"""Joins a source of metrics to what reads it. A workload has one feed, which its spec chooses."""
