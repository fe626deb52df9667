"""Programs for working in a clone: set-up, the demo, benchmarks and longer checks."""
