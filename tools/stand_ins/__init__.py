"""Tiny models with random weights. This runs in an exporter's environment, without our package."""
