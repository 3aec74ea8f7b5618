"""Plugins that the command loads into pytest, to learn about a suite."""
