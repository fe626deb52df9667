"""The figures of one check, with their intervals."""
