"""Keeps secrets out of everything that we write."""
