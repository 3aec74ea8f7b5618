"""Finds how one run's commits differ from another's."""
