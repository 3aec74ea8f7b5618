"""Finds the functions behind an agent's tools, whatever its framework, and observes them."""
