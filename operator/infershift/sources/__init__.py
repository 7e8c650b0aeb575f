"""Fetches metrics, from pods or from Prometheus."""
