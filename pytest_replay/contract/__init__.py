"""The marker as data: what counts as a commit, how far it may move, and the rules that a run must keep."""
