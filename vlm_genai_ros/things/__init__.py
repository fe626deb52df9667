"""From states to events: when a thing was seen, where it is, and its evidence."""
