"""End-to-end tests, the demo, and the harness that gives them a cluster."""
