"""Drives the real policy and routing rules with simulated time and hardware."""
