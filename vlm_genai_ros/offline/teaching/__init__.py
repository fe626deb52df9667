"""From recordings and a few labels to taught checks."""
