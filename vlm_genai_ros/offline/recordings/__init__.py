"""A recording as every offline verb reads it: its names, its frames and its poses."""
