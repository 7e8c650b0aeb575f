"""Benchmarks. They measure against peers in the same run, and write to bench/out."""
