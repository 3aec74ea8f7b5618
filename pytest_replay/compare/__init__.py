"""Turns events into commits, and commits into a verdict. No I/O."""
