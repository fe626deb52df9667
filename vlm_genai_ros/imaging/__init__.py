"""Pixels: decoding, resizing, comparing and drawing."""
