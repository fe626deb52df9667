"""Writing results so that a crash leaves no half file, and no user's file is lost."""
