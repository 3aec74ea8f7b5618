"""The exception whose message is written for the user."""


class ReplayError(Exception):
    """Something kept us from judging. The message is shown as it is, with no traceback."""
