"""Downloading and converting models."""
