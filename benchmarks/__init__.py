"""Speed and memory, measured from outside the process. See docs/benchmarks.md."""
