"""The `vlm` node and its parts."""
