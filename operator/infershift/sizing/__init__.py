"""Memory fit, speed and cost estimates, as pure functions. Nothing here is measured."""
