"""Drives the other stages, under one lock, on a clock that its owner gives it."""
