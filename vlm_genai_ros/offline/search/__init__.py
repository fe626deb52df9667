"""Finds the moments of recordings that fit a text."""
