"""Scores parameter files against labels, as they were given, and says which is better."""
