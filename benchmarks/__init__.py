"""Benchmarks beside peers and plain baselines: `python -m benchmarks`."""
