"""Turns a running test into events."""
