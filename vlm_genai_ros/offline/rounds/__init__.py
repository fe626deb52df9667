"""The lists of events and of things, from recordings or from folders, and their page."""
