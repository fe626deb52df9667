"""From answers to what is published: states, records and events."""
