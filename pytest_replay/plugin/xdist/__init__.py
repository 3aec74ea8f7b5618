"""Lets xdist's workers use the controller's files, budget and results."""
