"""How the cameras, the model and the scout are doing, in words and counts."""
