"""A recording through the schedule, and the cache of the model's answers."""
