"""Scores runs against labels, compares them, and says which to ship."""
