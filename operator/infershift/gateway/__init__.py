"""HTTP around `routing`: the proxy that holds one queue in front of both tiers."""
