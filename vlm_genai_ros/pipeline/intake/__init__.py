"""From frames to chunks, by their stamps. Nothing here reads pixels."""
