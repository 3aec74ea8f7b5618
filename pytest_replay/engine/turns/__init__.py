"""Replays recorded turns against a candidate, with no application."""
