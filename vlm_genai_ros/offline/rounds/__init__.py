"""The list of events in recordings and in folders of evidence, and its page."""
