"""From recordings and a few labels to taught checks, and finding moments by a text."""
