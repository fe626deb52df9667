"""The one queue for the model, and a file for each source of the looks that wait in it."""
