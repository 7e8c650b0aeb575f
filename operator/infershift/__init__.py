"""Runs each model on the cheapest hardware that keeps its latency promise."""

__version__ = "0.1.0"
