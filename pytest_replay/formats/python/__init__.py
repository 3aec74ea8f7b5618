"""The application's own values and functions, as data."""
