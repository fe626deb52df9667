"""The nouns that every part shares: frames, chunks, records and errors."""
