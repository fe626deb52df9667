"""Code that is saved with a stand-in, where the real family comes with code of its own."""
