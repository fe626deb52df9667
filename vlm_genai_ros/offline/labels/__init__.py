"""Label files, which frames their rows are about, and which of those teach or score."""
