"""Doubles and builders for tests and benchmarks."""
