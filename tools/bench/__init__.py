"""`make bench`: ours and a baseline, in turn, in one run."""
