"""The page on which a person labels frames, and its server."""
