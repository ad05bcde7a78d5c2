"""Speed and memory compared with the fastest peers: ``python -m benchmarks``."""
