"""The parts of the page of a list: what it says, its pictures, its map and its timeline."""
