"""Answers requests from a cassette, and explains those that it does not hold."""
