"""Calls real models: routing, credentials, prices and the budget."""
