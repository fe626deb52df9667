"""What never runs on a robot: recordings, labels, teaching, evaluation, search and rounds."""
