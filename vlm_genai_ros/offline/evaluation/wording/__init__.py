"""Puts the figures and the verdict into words, which the page and the terminal share."""
