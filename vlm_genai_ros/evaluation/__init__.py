"""Replaying recordings, and scoring the answers."""
